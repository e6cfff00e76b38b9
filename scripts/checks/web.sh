# The browser module and its page: format, lints, types, and tests in Chromium.

# Not for the build: cargo builds the Python extension again when the PATH changes.
use_own_node() { export PATH=$CARGO_TARGET_DIR/node/bin:$PATH; }

has_node() (
  use_own_node
  command -v npm >/dev/null &&
    node --eval 'const [a, b] = process.versions.node.split("."); process.exit(+(a * 100 + +b < 2011))'
)

has_chromium() { [ -n "${CHROMIUM:-}" ] || command -v chromium >/dev/null; }

# Ubuntu's Chromium is a snap. There Playwright fetches its own, which needs Chromium's libraries.
if grep --quiet --no-messages '^ID\(_LIKE\)\?=.*ubuntu' /etc/os-release; then
  has_chromium || packages+=(fonts-liberation libasound2t64 libatk-bridge2.0-0t64 libcairo2
    libcups2t64 libgbm1 libnss3 libpango-1.0-0 libxcomposite1 libxdamage1 libxfixes3 libxkbcommon0
    libxrandr2)
else
  has_chromium || packages+=(chromium)
fi
has_node || packages+=(ca-certificates curl)

# Debian 12 and Ubuntu 24.04 have Node.js 18, and the tests need 20.11.
install_node() {
  local version=v22.22.0 folder=$CARGO_TARGET_DIR/node platform sha256
  case $(uname -m) in
    x86_64) platform=x64 sha256=c33c39ed9c80deddde77c960d00119918b9e352426fd604ba41638d6526a4744 ;;
    aarch64) platform=arm64 sha256=25ba95dfb96871fa2ef977f11f95ea90818c8fa15c0f2110771db08d4ba423be ;;
    *) fail "install Node.js 20.11 or later, then run this again" ;;
  esac
  mkdir -p "$folder"
  curl --fail --silent --show-error --location --output "$folder/node.tar.gz" \
    "${NODEJS_ORG_MIRROR:-https://nodejs.org/dist}/$version/node-$version-linux-$platform.tar.gz" &&
    sha256sum --check --quiet <<<"$sha256  $folder/node.tar.gz" ||
    fail "Node.js could not be fetched intact; install 20.11 or later, then run this again"
  tar --extract --file "$folder/node.tar.gz" --directory "$folder" --strip-components 1
  rm "$folder/node.tar.gz"
}

own_chromium() {
  export PLAYWRIGHT_BROWSERS_PATH=$CARGO_TARGET_DIR/browsers
  CHROMIUM=$(node --print 'require("playwright-core").chromium.executablePath()')
  export CHROMIUM
}

set_up() {
  has_node || install_node
  use_own_node
  cd bindings/web
  npm ci --no-audit --no-fund
  has_chromium || { own_chromium && npx playwright-core install --no-shell chromium; }
}

build() { build_workspace; }

check() {
  use_own_node
  cd bindings/web
  has_chromium || own_chromium
  npm run lint
  npm test
}
