"""The two builds that scripts/compatibility has made."""

import json
import os
import subprocess
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from programs import BUILT, PATIENCE_SECONDS, Word

OLD_TREE = Path(os.environ["OLD_TREE"])
OLD_BUILT = Path(os.environ["OLD_TARGET"], "debug")
OLD, NEW = OLD_BUILT / "freshwire", BUILT / "freshwire"
SERVE = ["--bind", "127.0.0.1:0"]

Line = dict[str, Any]


def as_input(lines: Iterable[Line]) -> bytes:
    return "".join(json.dumps(line) + "\n" for line in lines).encode()


def as_sent(text: str) -> Line:
    """A line of output, without the fields that depend on timing or on the receiver."""
    line = json.loads(text)
    return {field: line[field] for field in ("kind", "key", "data") if field in line}


def feed(data: bytes, *command: Word) -> str:
    """Runs a command that must succeed, with `data` as its input."""
    result = subprocess.run(
        command, input=data, stdout=subprocess.PIPE, timeout=PATIENCE_SECONDS, check=True
    )
    return result.stdout.decode()


def dial(ticket: str, path: str) -> list[str]:
    return [ticket, "--path", path, "--timeout", f"{PATIENCE_SECONDS}s"]
