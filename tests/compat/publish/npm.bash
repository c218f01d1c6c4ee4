# shellcheck shell=bash
# An npm registry, and a project that uses it.

# Publishes the package in the given directory.
npm_publish() {
    local name version tarball integrity
    name=$(jq -r .name "$1/package.json")
    version=$(jq -r .version "$1/package.json")
    tarball=npm/$name/-/$name-$version.tgz
    mkdir -p "$REGISTRY_FILES/npm/$name/-"
    tar -C "$1" --transform 's,^\.,package,' -czf "$REGISTRY_FILES/$tarball" .
    integrity=sha512-$(openssl dgst -sha512 -binary "$REGISTRY_FILES/$tarball" | base64 -w 0)
    jq --arg tarball "$REGISTRY/$tarball" --arg integrity "$integrity" \
        --arg shasum "$(digest sha1 "$REGISTRY_FILES/$tarball")" \
        '.dist = {$tarball, $integrity, $shasum}' "$1/package.json" \
        >"$REGISTRY_FILES/npm/$name/$version"
    jq '{name, "dist-tags": {latest: .version}, versions: {(.version): .},
         time: {(.version): "2020-01-01T00:00:00.000Z"}}' \
        "$REGISTRY_FILES/npm/$name/$version" >"$REGISTRY_FILES/npm/$name/index.json"
}

npm_publish_samples() {
    local package
    for package in old new; do
        write "/tmp/$package/package.json" <<<"{\"name\": \"$package\", \"version\": \"1.0.0\"}"
        write "/tmp/$package/index.js" <<<"module.exports = 'the $package package';"
        npm_publish "/tmp/$package"
    done
    echo "registry=$REGISTRY/npm/" >.npmrc
}

npm_project() {
    npm_publish_samples
    echo '{"name": "project", "private": true}' >package.json
    echo 'console.log(require(process.argv[2]));' >main.js
}

# usage: npm_steps INSTALL ADD NODE, the commands of one package manager
npm_steps() {
    rm -rf node_modules
    offline "host's downloads" npm "$1" "$3 main.js old"
    online 'fresh install' npm "$2 new" "$3 main.js new"
    rm -rf node_modules
    offline 'reinstall' npm "$1" "$3 main.js new"
}
