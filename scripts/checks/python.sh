# The Python package: lints, types, the stubs against the module, and tests.

packages=(openssl)
tools=(jsonschema==4.26.0 mcap==1.6.0 mypy==2.5.0 numpy==2.4.6 pytest==9.2.0 pytest-timeout==2.4.0
  ruff==0.17.8 types-jsonschema==4.26.0.20261006)

build() {
  build_workspace
  bindings/python/develop
}

check() {
  # The recordings of the program, as the MCAP project's own package reads them.
  local recordings=crates/cli/tests/mcap
  export PYTHONPATH=$PWD/bindings/python/python
  ruff format --check bindings/python bench/python $recordings
  ruff check bindings/python bench/python $recordings
  mypy
  mypy $recordings
  stubtest --mypy-config-file pyproject.toml freshwire._native
  pytest -q
  pytest -q $recordings
}
