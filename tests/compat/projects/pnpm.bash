# shellcheck shell=bash
needs() { echo node pnpm; }
versions() { echo "pnpm $(pnpm --version)"; }
setting npm_config_update_notifier=false

setup() {
    npm_project
    pnpm add old
}

steps() {
    # pnpm records its store in node_modules, and objects when that moves.
    offline "host's node_modules" npm 'pnpm install --offline' 'pnpm exec node main.js old'
    npm_steps 'pnpm install --offline' 'pnpm add' 'pnpm exec node'
}
