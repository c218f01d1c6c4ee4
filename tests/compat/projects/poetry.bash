# shellcheck shell=bash
needs() { echo python; }
versions() { echo "Poetry $(version_of poetry --version)"; }

setup() {
    python_publish_samples
    write pyproject.toml <<END
[project]
name = "project"
requires-python = ">=3.9"

[tool.poetry]
package-mode = false

[[tool.poetry.source]]
name = "loopback"
url = "$REGISTRY/pypi/"
END
    poetry add old
}

# Poetry keeps the project's virtual environment in its cache, under the home directory.
steps() {
    offline "host's environment" - 'poetry install' 'poetry run python -m old'
    online 'fresh install' pypi 'poetry add new' 'poetry run python -m new'
}
