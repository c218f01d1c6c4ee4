#!/bin/sh
# Builds neon.c for arm64 and runs it under QEMU, for hosts where test-simd cannot reach NEON.
set -eu
cd "$(dirname "$0")/../.."
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
aarch64-linux-gnu-gcc -std=c11 -D_GNU_SOURCE -O2 -Wall -Wextra -Werror -static -I. \
    -o "$scratch/neon" tests/fuzz/neon.c tests/unit/wire/sample.c src/base/buf.c src/base/text.c \
    src/base/simd.c src/base/simd-neon.c src/base/simd-portable.c
qemu-aarch64 "$scratch/neon"
