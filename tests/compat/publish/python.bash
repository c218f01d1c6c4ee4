# shellcheck shell=bash
# A Python package index.

python_publish_samples() {
    local package info
    for package in old new; do
        info=/tmp/$package/$package-1.0.dist-info
        write "/tmp/$package/$package.py" <<<"print('the $package package')"
        printf 'Metadata-Version: 2.1\nName: %s\nVersion: 1.0\n' "$package" | write "$info/METADATA"
        printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n' >"$info/WHEEL"
        printf '%s,,\n' "$package.py" "${info##*/}"/{METADATA,WHEEL,RECORD} >"$info/RECORD"
        zip_up "$REGISTRY_FILES/pypi/$package/$package-1.0-py3-none-any.whl" "/tmp/$package"
    done
}
