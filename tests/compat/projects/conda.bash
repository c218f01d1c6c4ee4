# shellcheck shell=bash
needs() { echo micromamba; }
versions() { echo "micromamba $(micromamba --version)"; }

setup() {
    local package archive channel=$REGISTRY_FILES/conda
    mkdir -p "$channel/noarch"
    for package in old new; do
        archive=$channel/noarch/$package-1.0-0.tar.bz2
        printf '#!/bin/sh\necho the %s package\n' "$package" | write "/tmp/$package/bin/$package"
        chmod +x "/tmp/$package/bin/$package"
        write "/tmp/$package/info/files" <<<"bin/$package"
        jq -n --arg name "$package" '{$name, version: "1.0", build: "0", build_number: 0,
            depends: [], noarch: "generic", subdir: "noarch"}' >"/tmp/$package/info/index.json"
        tar -C "/tmp/$package" -cjf "$archive" bin info
        jq --arg sha256 "$(digest sha256 "$archive")" --argjson size "$(stat -c %s "$archive")" \
            '{"\(.name)-1.0-0.tar.bz2": (. + {$sha256, $size})}' "/tmp/$package/info/index.json"
    done | jq -s '{info: {subdir: "noarch"}, packages: add}' >"$channel/noarch/repodata.json"
    write "$channel/linux-64/repodata.json" <<<'{"packages": {}}'
    write "$channel/linux-aarch64/repodata.json" <<<'{"packages": {}}'
    echo "channels: [$REGISTRY/conda, nodefaults]" >~/.condarc
    micromamba create --yes --name host old
}

steps() {
    offline "host's environment" - true 'micromamba run --name host old'
    offline "host's downloads" - 'micromamba create --yes --offline --prefix ./env old' env/bin/old
    online 'fresh install' conda 'micromamba create --yes --name fresh new' \
        'micromamba run --name fresh new'
    offline reinstall - 'micromamba install --yes --offline --prefix ./env new' env/bin/new
}
