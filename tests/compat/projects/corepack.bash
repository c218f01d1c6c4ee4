# shellcheck shell=bash
needs() { echo node pnpm yarn1 corepack; }
versions() { echo "corepack $(corepack --version)"; }

# The loopback registry signs nothing.
setting "COREPACK_NPM_REGISTRY=$REGISTRY/npm" COREPACK_INTEGRITY_KEYS=0 COREPACK_DEFAULT_TO_LATEST=0

# Names the package manager in the given directory as the project's.
use() {
    jq '{packageManager: "\(.name)@\(.version)"}' "$1/package.json" >package.json
}

setup() {
    npm_publish "$TOOLS/pnpm/node_modules/pnpm"
    npm_publish "$TOOLS/yarn1/node_modules/yarn"
    use "$TOOLS/pnpm/node_modules/pnpm"
    corepack install
}

steps() {
    offline "host's downloads" - 'corepack pnpm --version' 'corepack pnpm --version'
    use "$TOOLS/yarn1/node_modules/yarn"
    online 'fresh install' npm 'corepack install' \
        'COREPACK_ENABLE_NETWORK=0 corepack yarn --version'
}
