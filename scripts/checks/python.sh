# The Python package: lints, types, the stubs against the module, and tests.

packages=(openssl)
tools=(mypy==2.5.0 numpy==2.4.6 pytest==9.2.0 pytest-timeout==2.4.0 ruff==0.17.8)

build() {
  build_workspace
  bindings/python/develop
}

check() {
  export PYTHONPATH=$PWD/bindings/python/python
  ruff format --check bindings/python bench/python
  ruff check bindings/python bench/python
  mypy
  stubtest --mypy-config-file pyproject.toml freshwire._native
  pytest -q
}
