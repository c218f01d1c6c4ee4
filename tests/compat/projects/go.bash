# shellcheck shell=bash
needs() { echo go; }
versions() { echo "Go $(version_of go version)"; }

use() {
    printf 'package main\nimport p "sample.test/%s"\nfunc main() { print(p.Name) }\n' "$1" >main.go
}

setup() {
    local package source versions
    for package in old new; do
        source=/tmp/$package/sample.test/$package@v1.0.0
        versions=$REGISTRY_FILES/go/sample.test/$package/@v
        write "$source/go.mod" <<<"module sample.test/$package"
        printf 'package sample\nconst Name = "the %s package"\n' "$package" >"$source/sample.go"
        zip_up "$versions/v1.0.0.zip" "/tmp/$package"
        cp "$source/go.mod" "$versions/v1.0.0.mod"
        echo '{"Version": "v1.0.0"}' >"$versions/v1.0.0.info"
        echo v1.0.0 >"$versions/list"
    done
    go telemetry off
    go env -w "GOPROXY=$REGISTRY/go" GOSUMDB=off GOTOOLCHAIN=local CGO_ENABLED=0
    go mod init project
    use old
    go get sample.test/old
    go build -o /tmp/program
}

steps() {
    offline "host's downloads" - 'go build' './project 2>&1'
    use new
    online 'fresh install' go 'go get sample.test/new' 'go run . 2>&1'
}
