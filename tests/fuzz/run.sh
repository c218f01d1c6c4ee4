#!/bin/sh
# Usage: run.sh FUZZER SEEDS [FLAG...]
# A short, repeatable libFuzzer run. Later flags win, so -runs=-1 -max_total_time=600 digs deeper.
# An input that fails is saved beside FUZZER.
set -eu
fuzzer=$1
seeds=$2
shift 2

# libFuzzer adds what it finds to its first directory, which must not be the source tree.
corpus=$(mktemp -d)
trap 'rm -rf "$corpus"' EXIT
"$fuzzer" -seed=1 -runs=20000 -max_len=4096 -max_total_time=30 -timeout=20 \
    -artifact_prefix="$fuzzer-" "$@" "$corpus" "$seeds"
