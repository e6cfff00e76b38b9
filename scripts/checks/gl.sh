# Remote OpenGL, with real programs and Mesa's software renderer on a virtual display.

packages=(chromium-bsu imagemagick libgl-dev libgl1-mesa-dri libx11-dev mesa-utils xauth xdotool xvfb)
tools=(clang-format==19.1.7 mypy==2.5.0 numpy==2.4.6 pillow==13.0.0 pytest==9.2.0
  pytest-timeout==2.4.0 ruff==0.17.8)

build() { build_workspace; }

check() {
  local tests=crates/gl/tests/pixels
  # A server that resets when its last client leaves would refuse the next for a moment.
  local display=(xvfb-run --auto-servernum --server-args='-screen 0 1280x1024x24 -noreset')
  clang-format --dry-run --Werror $tests/*.c
  ruff format --check $tests
  ruff check $tests
  mypy $tests
  "${display[@]}" pytest -q $tests
  "${display[@]}" cargo test --locked --workspace --all-features --test gl -- --ignored
  "${display[@]}" cargo test --locked --workspace --all-features --test cli -- --ignored gl_view
}
