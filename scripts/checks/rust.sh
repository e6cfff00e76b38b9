# The root workspace: format, lints, tests, and a few seconds of the soak.

packages=(nats-server)

build() {
  step "rust: format and lints"
  lint
  cargo fmt --manifest-path fuzz/Cargo.toml --check
  step "rust: build"
  build_workspace
}

check() {
  local soak=$CARGO_TARGET_DIR/debug/freshwire-soak report
  cargo test --locked --workspace --all-features
  step "rust: soak"
  "$soak" --seconds 1
  report=$("$soak" --seconds 60 --fault lose-event 2>&1) && fail "the soak missed a lost event"
  grep --quiet 'was due\|before its last event\|between the wrong events' <<<"$report" || fail "$report"
}
