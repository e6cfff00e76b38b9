# C++, the installed C library, and the languages talking to each other.

packages=(cmake g++ make pkg-config)
tools=(clang-format==19.1.7 mypy==2.5.0 numpy==2.4.6 pytest==9.2.0
  pytest-timeout==2.4.0 ruff==0.17.8)

build() {
  build_workspace
  bindings/python/develop
}

check() {
  export PYTHONPATH=$PWD/bindings/python/python
  ruff format --check bindings/tests bindings/examples
  ruff check bindings/tests bindings/examples
  mypy bindings/tests/*.py bindings/tests/peers/peer.py bindings/examples/*.py
  pytest -q bindings/tests
}
