# shellcheck shell=bash
needs() { echo rust; }
versions() { echo "Cargo $(version_of cargo --version)"; }

use() { write src/main.rs <<<"fn main() { println!(\"{}\", $1::NAME); }"; }
manifest() { printf '[package]\nname = "%s"\nversion = "1.0.0"\nedition = "2021"\n' "$1"; }

setup() {
    local package index=$REGISTRY_FILES/cargo
    write "$index/config.json" <<<"{\"dl\": \"$REGISTRY/cargo/{crate}.crate\"}"
    for package in old new; do
        write "/tmp/$package-1.0.0/src/lib.rs" <<<"pub const NAME: &str = \"the $package package\";"
        manifest "$package" >"/tmp/$package-1.0.0/Cargo.toml"
        tar -C /tmp -czf "$index/$package.crate" "$package-1.0.0"
        jq -cn --arg name "$package" --arg cksum "$(digest sha256 "$index/$package.crate")" \
            '{$name, vers: "1.0.0", deps: [], $cksum, features: {}, yanked: false}' |
            write "$index/3/${package:0:1}/$package"
    done
    write .cargo/config.toml <<END
source.crates-io.replace-with = "loopback"
source.loopback.registry = "sparse+$REGISTRY/cargo/"
END
    manifest project >Cargo.toml
    printf '[dependencies]\nold = "1"\n' >>Cargo.toml
    use old
    cargo fetch
}

steps() {
    offline "host's downloads" - 'cargo build --offline' target/debug/project
    use new
    echo 'new = "1"' >>Cargo.toml
    online 'fresh install' crates 'cargo fetch' 'cargo run --offline'
}
