# shellcheck shell=bash
needs() { echo python; }
versions() { echo "pre-commit $(version_of pre-commit --version)"; }

use() {
    write .pre-commit-config.yaml <<END
repos: [{repo: "$REGISTRY/git/$1.git", rev: v1.0, hooks: [{id: $1}]}]
END
}

publish_hook() (
    git init -q "/tmp/$1"
    cd "/tmp/$1" || exit
    echo "[{id: $1, name: $1, entry: hook, language: script}]" >.pre-commit-hooks.yaml
    printf '#!/bin/sh\necho "the %s hook saw $*"\n' "$1" >hook
    chmod +x hook
    git add .
    git -c user.name=test -c user.email=test@example.invalid commit -qm 'Add the hook'
    git tag v1.0
    git clone -q --bare . "$REGISTRY_FILES/git/$1.git"
    git -C "$REGISTRY_FILES/git/$1.git" update-server-info
)

setup() {
    publish_hook old
    publish_hook new
    use old
    git add .
    pre-commit install-hooks
}

steps() {
    local run='pre-commit run --all-files --verbose | grep saw'
    offline "host's downloads" - 'pre-commit install-hooks' "$run"
    use new
    online 'fresh install' github 'pre-commit install-hooks' "$run"
}
