"""The `freshwire` program."""

import signal
import sys

from ._native import run_program


def main() -> int:
    """Run the program with this process's arguments, and return its exit status."""
    # Python's own handler would note Ctrl-C for an interpreter that never gets to act on it.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    # With -m, any `freshwire` in the working directory would take this package's place.
    again = "import sys; sys.path[:] = filter(None, sys.path); import freshwire.__main__ as m"
    relaunch = [sys.executable, "-c", f"{again}; sys.exit(m.main())"]
    return run_program(["freshwire", *sys.argv[1:]], relaunch)


if __name__ == "__main__":
    sys.exit(main())
