# shellcheck shell=bash
needs() { echo deno; }
versions() { echo "deno $(version_of deno --version)"; }
setting DENO_NO_UPDATE_CHECK=1

setup() {
    local package
    npm_publish_samples
    echo '{}' >deno.json
    for package in old new; do
        echo "import name from '$package'; console.log(name);" >"$package.js"
    done
    deno add npm:old
}

steps() {
    offline "host's downloads" - 'deno install' 'deno run --cached-only old.js'
    online 'fresh install' npm 'deno add npm:new' 'deno run --cached-only new.js'
}
