#!/bin/sh
# Prints the C source that holds a file as openrpc_document.
set -eu

bytes=$(od -An -v -tu1 "$1")
echo '#include "proto/openrpc.h"'
echo 'const unsigned char openrpc_document[] = {'
echo "$bytes" | sed 's/[0-9][0-9]*/&,/g'
echo '0};'
echo 'const size_t openrpc_document_size = sizeof(openrpc_document) - 1;'
