# The benchmarks are linted but not run. `cargo test --workspace` in bench/ tests their scoring.

beside=yes

check() {
  export CARGO_TARGET_DIR=$CARGO_TARGET_DIR/bench-lints CARGO_PROFILE_DEV_DEBUG=false
  lint bench
  lint bench/links/zenoh --no-default-features
}
