"""Lists the public API of Rust crates, from rustdoc's JSON.

    listing.py JSON_FOLDER OUTPUT_FOLDER PUBLIC_CRATE...

The folder also holds the JSON of the internal crates, whose items are written out in full where
they are re-exported. Items go by their public paths, so moving a file changes no listing. The
`public-api` crate does neither.
"""

import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from exports import Crate, Definition, Exports, Origin
from syntax import Json, Syntax, enclosed, variant

AUTO_TRAITS = ["Send", "Sync", "Unpin", "UnwindSafe", "RefUnwindSafe"]
UNSTABLE_TRAITS = {"StructuralPartialEq", "TrivialClone"}
# Names of the standard library that say too little without their module.
AMBIGUOUS = {"Error", "Result", "Write", "Iter", "IntoIter"}


class Listing:
    """The text for one public crate."""

    def __init__(self, exports: Exports, crate: str) -> None:
        self.exports = exports
        self.crate = crate
        # Every item that the text has named, in order.
        self.mentioned: list[Origin] = []

    def lines(self) -> Iterator[str]:
        prefix = f"{self.crate}::"
        paths = {path: it for path, it in self.exports.paths.items() if path.startswith(prefix)}
        blocks: dict[Origin, tuple[str, list[str]]] = {}
        for path, origin in paths.items():
            if self.exports.names[origin] != path or origin not in self.exports.definitions:
                blocks["use", path] = (path, [f"pub use {path} = {self.name(origin)}"])
            else:
                blocks[origin] = (path, self.item(path, self.exports.definitions[origin]))
        impls = self.impls(set(blocks))
        # Users can hold a value whose type they cannot name, so such a type is API too.
        while unlisted := [it for it in self.mentioned if self.unnamed(it) and it not in blocks]:
            for origin in set(unlisted):
                definition, name = self.exports.definitions.get(origin), self.name(origin)
                blocks[origin] = (name, self.item(name, definition) if definition else [name])
            impls = self.impls(set(blocks))
        for origin, (_, (head, *members)) in sorted(blocks.items(), key=by_module):
            yield head
            yield from (f"    {line}" for line in [*members, *impls[origin]])

    def unnamed(self, origin: Origin) -> bool:
        return origin[1].startswith("freshwire") and origin not in self.exports.names

    def name(self, origin: Origin) -> str:
        _, crate, *modules, last = origin
        if origin in self.exports.names:
            return self.exports.names[origin].removeprefix(f"{self.crate}::")
        if self.unnamed(origin):
            return f"{{unexported}}::{last}"
        if crate in ("std", "core", "alloc"):
            return f"{modules[0]}::{last}" if last in AMBIGUOUS and modules != ["result"] else last
        return f"{crate}::{last}"

    def syntax(self, crate: Crate, mentioned: list[Origin]) -> Syntax:
        def name_of(id_: int) -> str:
            mentioned.append(crate.origins[id_])
            return self.name(crate.origins[id_])

        return Syntax(name_of)

    def item(self, name: str, definition: Definition) -> list[str]:
        """Its declaration, then its fields, variants or trait items."""
        crate, item = definition.crate, definition.item
        syntax = self.syntax(crate, self.mentioned)
        kind, inner = variant(item["inner"])
        if kind == "module":
            return [f"pub mod {name}"]
        if kind not in ("struct", "enum", "trait"):
            return [f"pub {member(syntax, name, item)}"]
        head = f"pub {kind} {name}{syntax.parameters(inner['generics'])}"
        if kind == "struct":
            shape, members = fields(syntax, crate, inner["kind"])
            head, members = head + shape, [f"pub {field}" for field in members]
        elif kind == "enum":
            members = [case(syntax, crate, crate.items[id_]) for id_ in inner["variants"]]
            members += ["(hidden variants)"] * inner["has_stripped_variants"]
        else:
            head += f": {syntax.bounds(inner['bounds'])}" if inner["bounds"] else ""
            head += " (unsafe)" * inner["is_unsafe"] + " (dyn)" * inner["is_dyn_compatible"]
            members = sorted(required(syntax, crate.items[id_]) for id_ in inner["items"])
        return [head + syntax.where(inner["generics"]) + attributes(item), *members]

    def impls(self, listed: set[Origin]) -> defaultdict[Origin, list[str]]:
        """The lines that impl blocks add to each listed item."""
        auto, traits, methods = (defaultdict[Origin, list[str]](list) for _ in range(3))
        for crate in self.exports.crates.values():
            if crate.name != self.crate and crate.name in self.exports.public:
                continue  # Its impls stand in its own listing.
            for impl in crate.impls():
                named: list[Origin] = []
                header = self.syntax(crate, named)
                target = header.type(impl["for"])
                trait = header.path(impl["trait"]) if impl["trait"] else None
                owner = next((origin for origin in named if origin in listed), None)
                unreachable = any(self.unnamed(it) and it not in listed for it in named)
                if owner is None or unreachable or trait in UNSTABLE_TRAITS:
                    continue
                syntax = self.syntax(crate, self.mentioned)
                items = [crate.items[id_] for id_ in impl["items"]]
                parameters, where = (
                    syntax.parameters(impl["generics"]),
                    syntax.where(impl["generics"]),
                )
                if trait is None:
                    within = f"  [impl{parameters} {target}{where}]" if "<" in target else ""
                    methods[owner] += [
                        f"pub {member(syntax, it['name'], it)}{within}" for it in items
                    ]
                elif trait in AUTO_TRAITS:
                    condition = f" ({where.strip()})" if where else ""
                    auto[owner].append("!" * impl["is_negative"] + trait + condition)
                elif not impl["is_synthetic"]:
                    types = [it for it in items if "assoc_type" in it["inner"]]
                    body = enclosed(" { ", (member(syntax, it["name"], it) for it in types), " }")
                    traits[owner].append(f"impl{parameters} {trait} for {target}{where}{body}")
        lines = defaultdict[Origin, list[str]](list)
        for origin in listed:
            lines[origin] = sorted(methods[origin], key=lambda line: line.split("fn ", 1)[-1])
            lines[origin] += sorted(traits[origin])
            if auto[origin]:
                ordered = sorted(auto[origin], key=lambda trait: trait.lstrip("!"))
                lines[origin].append(enclosed("auto ", ordered))
        return lines


def by_module(block: tuple[Origin, tuple[str, list[str]]]) -> tuple[list[str], str]:
    """Sorts a module's own items before its submodules."""
    origin, (path, _) = block
    *modules, last = path.split("::")
    return ([*modules, last], "") if origin[0] == "module" else (modules, last)


def attributes(item: Json) -> str:
    found = ["deprecated"] if item["deprecation"] else []
    for kind, value in map(variant, item["attrs"]):
        if kind == "non_exhaustive":
            found.append(kind)
        elif kind == "repr":
            found.append(f"repr({value['int'] or value['kind']})")
    return "".join(f" #[{attribute}]" for attribute in found)


def fields(syntax: Syntax, crate: Crate, shape: Json) -> tuple[str, list[str]]:
    """What follows the name of a struct or variant, and its named fields."""

    def type_of(id_: int | None) -> str:
        return "_" if id_ is None else syntax.type(crate.items[id_]["inner"]["struct_field"])

    match variant(shape):
        case "tuple", ids:
            return f"({', '.join(map(type_of, ids))})", []
        case _, None:
            return "", []
        case _, named:
            found = [f"{crate.items[id_]['name']}: {type_of(id_)}" for id_ in named["fields"]]
            return " { .. }" * named["has_stripped_fields"], sorted(found)
    raise ValueError(f"unknown shape: {shape}")


def case(syntax: Syntax, crate: Crate, item: Json) -> str:
    """A variant. They keep their order, on which `Ord` and `as` depend."""
    inner = item["inner"]["variant"]
    shape, named = fields(syntax, crate, inner["kind"])
    number = f" = {inner['discriminant']['value']}" if inner["discriminant"] else ""
    return f"{item['name']}{enclosed(' { ', named, ' }')}{shape}{number}{attributes(item)}"


def required(syntax: Syntax, item: Json) -> str:
    """An item of a trait, with `{ .. }` after a method that has a default."""
    has_default: bool = item["inner"].get("function", {}).get("has_body", False)
    return member(syntax, item["name"], item) + " { .. }" * has_default


def member(syntax: Syntax, name: str, item: Json) -> str:
    """A function, constant or type, free or associated."""
    match variant(item["inner"]):
        case "function", function:
            text = syntax.function(name, function)
        case "constant", constant:
            value = constant["const"]["value"] or constant["const"]["expr"]
            text = f"const {name}: {syntax.type(constant['type'])} = {value}"
        case (("assoc_const" | "static") as kind, constant):
            text = f"{kind.removeprefix('assoc_')} {name}: {syntax.type(constant['type'])}"
        case (("type_alias" | "assoc_type"), alias):
            text = f"type {name}{syntax.parameters(alias['generics'])}"
            text += f": {syntax.bounds(alias['bounds'])}" if alias.get("bounds") else ""
            text += f" = {syntax.type(alias['type'])}" if alias["type"] else ""
        case kind, _:
            raise ValueError(f"{name} is a {kind}, which cannot be listed yet")
    return text + attributes(item)


def main(source: str, output: str, *public: str) -> None:
    crates = [Crate(file) for file in sorted(Path(source).glob("freshwire*.json"))]
    exports = Exports(crates, list(public))
    for crate in public:
        lines = Listing(exports, crate).lines()
        file = Path(output, crate.replace("_", "-")).with_suffix(".txt")
        file.write_text("".join(f"{line}\n" for line in lines))


if __name__ == "__main__":
    main(*sys.argv[1:])
