/* openrpc.json, embedded by the build. */
#pragma once

#include <stddef.h>

extern const unsigned char openrpc_document[];
extern const size_t openrpc_document_size;
