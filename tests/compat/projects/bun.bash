# shellcheck shell=bash
needs() { echo bun; }
versions() { echo "bun $(version_of bun --version)"; }

setup() {
    npm_project
    bun add old
}

steps() { npm_steps 'bun install --frozen-lockfile' 'bun add' 'bun --no-install'; }
