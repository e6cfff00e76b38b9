# The benchmarks are linted, and their scoring is tested, but they are not run.

beside=yes

check() {
  export CARGO_TARGET_DIR=$CARGO_TARGET_DIR/bench-lints CARGO_PROFILE_DEV_DEBUG=false
  lint --manifest-path bench/Cargo.toml
  lint --manifest-path bench/links/zenoh/Cargo.toml
  cargo test --manifest-path bench/Cargo.toml --locked --package bad-links --bin bad-links
}
