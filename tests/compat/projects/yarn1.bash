# shellcheck shell=bash
needs() { echo node yarn1; }
versions() { echo "Yarn $(yarn --version)"; }

setup() {
    npm_project
    printf 'registry "%s/npm/"\ndisable-self-update-check true\n' "$REGISTRY" >.yarnrc
    yarn add old
}

steps() { npm_steps 'yarn install --offline' 'yarn add' node; }
