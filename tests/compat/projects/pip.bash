# shellcheck shell=bash
needs() { echo python; }
versions() { echo "pip $(version_of pip --version), Python $(version_of python --version)"; }

# pip has no offline mode, but it takes a wheel that is named by its address from its cache.
wheel() { echo "$REGISTRY/pypi/$1/$1-1.0-py3-none-any.whl"; }

setup() {
    python_publish_samples
    write ~/.config/pip/pip.conf <<END
[global]
index-url = $REGISTRY/pypi/
trusted-host = registry.test
disable-pip-version-check = true
END
    pip download --dest /tmp/downloads "$(wheel old)"
}

steps() {
    offline "host's downloads" - "python -m venv .venv; .venv/bin/pip install $(wheel old)" \
        '.venv/bin/python -m old'
    online 'fresh install' pypi '.venv/bin/pip install new' '.venv/bin/python -m new'
    offline reinstall - ".venv/bin/pip install --target again $(wheel new)" 'python again/new.py'
}
