# shellcheck shell=bash
needs() { echo ccache; }
versions() { echo "ccache $(version_of ccache --version), gcc $(gcc -dumpfullversion)"; }

setup() {
    echo 'int old(void) { return 1; }' >old.c
    echo 'int new(void) { return 2; }' >new.c
    ccache gcc -c old.c
    rm old.o
}

steps() {
    local hits='ccache --print-stats | grep -E "^(direct_cache_hit|cache_miss)\s"'
    offline "hit in the host's cache" - 'ccache gcc -c old.c' "$hits; sha256sum old.o"
    offline miss - 'ccache gcc -c new.c' "$hits; sha256sum new.o"
    offline 'hit in the next command' - 'ccache gcc -c new.c' "$hits"
}
