# The root workspace: format, lints, documentation and tests.

packages=(nats-server)

build() {
  step "rust: format and lints"
  cargo fmt --all --check
  cargo clippy --locked --workspace --all-targets --all-features -- -D warnings
  step "rust: documentation"
  RUSTDOCFLAGS='-D warnings' cargo doc --locked --no-deps --all-features -p freshwire -p freshwire-world \
    -p freshwire-gl
  step "rust: build"
  build_workspace
}

check() {
  cargo test --locked --workspace --all-features
}
