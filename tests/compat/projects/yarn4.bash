# shellcheck shell=bash
needs() { echo node yarn4; }
versions() { echo "Yarn $(yarn --version)"; }

setup() {
    npm_project
    write .yarnrc.yml <<END
npmRegistryServer: $REGISTRY/npm
unsafeHttpWhitelist: [registry.test]
enableTelemetry: false
END
    yarn add old
}

# With Plug'n'Play, the default, a program loads its packages straight from the global cache.
steps() {
    offline "host's downloads" - 'yarn install --immutable' 'yarn node main.js old'
    online 'fresh install' npm 'yarn add new' 'yarn node main.js new'
    rm -rf .pnp.* .yarn
    offline reinstall - 'yarn install --immutable' 'yarn node main.js new'
}
