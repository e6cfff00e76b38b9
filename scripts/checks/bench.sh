# The benchmarks are linted but not run.

beside=yes

check() {
  export CARGO_TARGET_DIR=$CARGO_TARGET_DIR/bench-lints
  for manifest in bench/Cargo.toml bench/links/zenoh/Cargo.toml; do
    cargo fmt --manifest-path "$manifest" --all --check
    cargo clippy --manifest-path "$manifest" \
      --locked --workspace --all-targets --all-features -- -D warnings
  done
}
