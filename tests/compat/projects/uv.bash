# shellcheck shell=bash
needs() { echo python uv; }
versions() { echo "uv $(version_of uv --version)"; }

setup() {
    python_publish_samples
    write pyproject.toml <<END
[project]
name = "project"
version = "1.0"
requires-python = ">=3.9"

[[tool.uv.index]]
url = "$REGISTRY/pypi/"
default = true
END
    uv add old
}

steps() {
    rm -rf .venv
    offline "host's downloads" - 'uv sync --offline' 'uv run --offline python -m old'
    online 'fresh install' pypi 'uv add new' 'uv run --offline python -m new'
    rm -rf .venv
    offline reinstall - 'uv sync --offline' 'uv run --offline python -m new'
}
