"""Finds what the public crates export, following their re-exports into the internal ones."""

import json
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from syntax import Json, variant

# The version of rustdoc's JSON that the Rust in scripts/toolchain writes.
FORMAT_VERSION = 57

# Where an item is defined, as its kind and its path. It means the same in every crate's JSON.
Origin = tuple[str, ...]


class Crate:
    """One crate's JSON."""

    def __init__(self, file: Path) -> None:
        document = json.loads(file.read_text())
        if document["format_version"] != FORMAT_VERSION:
            sys.exit(f"{file} has format {document['format_version']}, not {FORMAT_VERSION}")
        self.name = file.stem
        self.root: int = document["root"]
        self.items: dict[int, Json] = {int(id_): item for id_, item in document["index"].items()}
        self.origins: dict[int, Origin] = {
            int(id_): (summary["kind"], *summary["path"])
            for id_, summary in document["paths"].items()
        }

    def impls(self) -> Iterator[Json]:
        """Its impl blocks, without the copies of blanket ones that rustdoc adds to each type."""
        for item in self.items.values():
            impl = item["inner"].get("impl")
            if impl and item["crate_id"] == 0 and not impl["blanket_impl"]:
                yield impl


@dataclass(frozen=True)
class Definition:
    crate: Crate
    item: Json


class Exports:
    """Every path by which users reach an item of the crates named `public`."""

    def __init__(self, crates: list[Crate], public: list[str]) -> None:
        self.public = public
        self.crates = {crate.name: crate for crate in crates}
        self.definitions = {
            origin: Definition(crate, crate.items[id_])
            for crate in crates
            for id_, origin in crate.origins.items()
            if origin[1] == crate.name and id_ in crate.items
        }
        self.paths: dict[str, Origin] = {}
        for name in public:
            crate = self.crates[name]
            self.walk(name, Definition(crate, crate.items[crate.root]))
        # Of several paths, an item's name is the one in its own crate, or else the first.
        self.names: dict[Origin, str] = {}
        for path, origin in self.paths.items():
            if origin not in self.names or path.startswith(f"{origin[1]}::"):
                self.names[origin] = path

    def walk(self, prefix: str, module: Definition) -> None:
        crate = module.crate
        for id_ in module.item["inner"]["module"]["items"]:
            name = crate.items[id_]["name"]
            kind, use = variant(crate.items[id_]["inner"])
            if kind == "use":
                name, id_ = use["name"], use["id"]
            origin = crate.origins[id_]
            if kind == "use" and use["is_glob"]:
                self.walk(prefix, self.definitions[origin])
                continue
            self.paths[f"{prefix}::{name}"] = origin
            if origin[0] == "module":
                self.walk(f"{prefix}::{name}", self.definitions[origin])
