# The browser module and its page: format, lints, types, and tests in Chromium.

packages=(chromium)

build() { build_workspace; }

check() {
  cd bindings/web
  command -v npm >/dev/null || fail "npm was not found; install Node.js 20.11 or later"
  npm ci --no-audit --no-fund
  npm run lint
  npm test
}
