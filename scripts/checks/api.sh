# The public Rust API against its listings, the lints of its documentation, and those of the Python
# in scripts/. The area `rust` compares the C header and the flags, and `python` the stubs.

tools=(mypy==2.5.0 pytest==9.2.0 ruff==0.17.8)

set_up() {
  [[ $(rustc --version) != "rustc $toolchain "* ]] || return 0
  command -v rustup >/dev/null || return 0
  [[ $(rustup toolchain list) == *"$toolchain-"* ]] ||
    rustup toolchain install --profile minimal --no-self-update "$toolchain"
}

check() {
  ruff format --check scripts
  ruff check scripts
  MYPYPATH=bindings/tests mypy scripts/listing scripts/compat
  scripts/api
}
