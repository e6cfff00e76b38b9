# The listings of the public Rust API, and the program that writes them. Tests in the area `rust`
# compare the C header and the program's flags, and `python` compares the stubs.

tools=(mypy==2.5.0 ruff==0.17.8)

check() {
  ruff format --check scripts
  ruff check scripts
  mypy scripts/listing
  scripts/api
}
