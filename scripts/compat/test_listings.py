"""All that the old commit listed is still there. Additions are allowed."""

import ast
import re
from collections.abc import Iterator
from pathlib import Path

import pytest
from builds import OLD_TREE
from programs import ROOT

PYTHON = "bindings/python/python/freshwire"


def rust_items(text: str) -> Iterator[str]:
    head = ""
    for line in text.splitlines():
        if not line.startswith(" "):
            yield (head := line)
        elif line.startswith("    auto "):
            yield from (f"{head}: {trait}" for trait in line[9:].split(", ") if trait[0] != "!")
        else:
            yield f"{head}: {line.strip()}"


def flags(text: str) -> Iterator[str]:
    """Without their notes, since a list of choices may grow."""
    return rust_items(re.sub(r"(?<=\S)  \[.*", "", text))


def c_declarations(text: str) -> Iterator[str]:
    """Constants, functions, and each struct's fields with their places."""
    code = re.sub(r"//.*|#define FRESHWIRE_VERSION .*", "", text)
    yield from re.findall(r"#define .*\S|FRESHWIRE_\w+ = -?\d+", code)
    code = " ".join(re.sub(r"(?m)^#.*", "", code).split())
    yield from (call.strip() for call in re.findall(r"[^;{}]*\bfreshwire_\w+\([^;]*\);", code))
    for fields, name in re.findall(r"struct \w* ?{([^}]*)} (\w+);", code):
        yield from (f"{name}[{at}]{field}" for at, field in enumerate(fields.split(";")[:-1]))


def python_names(text: str) -> Iterator[str]:
    """Classes, functions and their parameters."""

    def walk(parent: ast.AST, prefix: str) -> Iterator[str]:
        for node in ast.iter_child_nodes(parent):
            match node:
                case ast.ClassDef(name) | ast.FunctionDef(name) | ast.AsyncFunctionDef(name):
                    yield prefix + name
                    yield from walk(node, f"{prefix}{name}.")
                case ast.arguments(positional, either, _, keyword):
                    yield from (
                        f"{prefix}{at}:{it.arg}" for at, it in enumerate(positional + either)
                    )
                    yield from (prefix + it.arg for it in keyword)

    return (name for name in walk(ast.parse(text), "") if not re.search(r"(^|\.)_[^_]", name))


LISTINGS = {
    **{f"api/{file.name}": rust_items for file in sorted(OLD_TREE.glob("api/freshwire*.txt"))},
    **{f"api/{file.name}": flags for file in OLD_TREE.glob("api/cli.txt")},
    "bindings/c/include/freshwire.h": c_declarations,
    f"{PYTHON}/_native.pyi": python_names,
}


@pytest.mark.parametrize("file", LISTINGS)
def test_nothing_is_gone(file: str) -> None:
    def read(tree: Path) -> set[str]:
        return set(LISTINGS[file]((tree / file).read_text()))

    old = read(OLD_TREE)
    assert len(old) > 50, "the listing was not understood"
    assert sorted(old - read(ROOT)) == []
