"""Writes rustdoc's JSON for types and signatures as Rust.

A form that is not known here is an error, so that nothing is left out of a listing unseen.
"""

from collections.abc import Callable, Iterable
from typing import Any

Json = Any


def variant(value: Json) -> tuple[str, Json]:
    """The tag and contents of one of serde's enums."""
    if isinstance(value, str):
        return value, None
    ((tag, contents),) = value.items()
    return tag, contents


def enclosed(opening: str, parts: Iterable[str], closing: str = "") -> str:
    """A list with commas, or nothing at all if it is empty."""
    text = ", ".join(parts)
    return f"{opening}{text}{closing}" if text else ""


class Syntax:
    """Renders within one crate. `name_of` gives the name to show for the id of an item."""

    def __init__(self, name_of: Callable[[int], str]) -> None:
        self.name_of = name_of

    def type(self, node: Json) -> str:
        match variant(node):
            case "resolved_path", path:
                return self.path(path)
            case (("generic" | "primitive"), name):
                return "!" if name == "never" else str(name)
            case "tuple", [only]:
                return f"({self.type(only)},)"
            case "tuple", types:
                return f"({', '.join(map(self.type, types))})"
            case "slice", element:
                return f"[{self.type(element)}]"
            case "array", array:
                return f"[{self.type(array['type'])}; {array['len']}]"
            case "borrowed_ref", to:
                lifetime = f"{to['lifetime']} " if to["lifetime"] else ""
                return f"&{lifetime}{'mut ' * to['is_mutable']}{self.type(to['type'])}"
            case "raw_pointer", to:
                return f"*{'mut' if to['is_mutable'] else 'const'} {self.type(to['type'])}"
            case "impl_trait", bounds:
                return f"impl {self.bounds(bounds)}"
            case "dyn_trait", dyn:
                traits = [self.path(bound["trait"]) for bound in dyn["traits"]]
                return "dyn " + " + ".join(filter(None, [*traits, dyn["lifetime"]]))
            case "function_pointer", pointer:
                inputs = ", ".join(self.type(type_) for _, type_ in pointer["sig"]["inputs"])
                output = self.output(pointer["sig"]["output"])
                return f"{self.qualifiers(pointer['header'])}fn({inputs}){output}"
            case "qualified_path", path:
                return f"{self.type(path['self_type'])}::{path['name']}"
        raise ValueError(f"unknown kind of type: {node}")

    def path(self, path: Json) -> str:
        name = self.name_of(path["id"])
        match path["args"] and variant(path["args"]):
            case None:
                return name
            case "parenthesized", call:
                inputs = ", ".join(map(self.type, call["inputs"]))
                return f"{name}({inputs}){self.output(call['output'])}"
            case "angle_bracketed", given:
                parts = [*map(self.term, given["args"]), *map(self.binding, given["constraints"])]
                return name + enclosed("<", parts, ">")
        raise ValueError(f"unknown kind of arguments: {path}")

    def term(self, node: Json) -> str:
        match variant(node):
            case "type", type_:
                return self.type(type_)
            case "lifetime", lifetime:
                return str(lifetime)
            case (("const" | "constant"), constant):
                return str(constant["expr"])
        raise ValueError(f"unknown kind of argument: {node}")

    def binding(self, constraint: Json) -> str:
        kind, value = variant(constraint["binding"])
        rest = f" = {self.term(value)}" if kind == "equality" else f": {self.bounds(value)}"
        return f"{constraint['name']}{rest}"

    def bounds(self, bounds: Json) -> str:
        return " + ".join(map(self.bound, bounds))

    def bound(self, node: Json) -> str:
        match variant(node):
            case "trait_bound", bound:
                binder = enclosed("for<", map(self.parameter, bound["generic_params"]), "> ")
                maybe = "?" if bound["modifier"] == "maybe" else ""
                return binder + maybe + self.path(bound["trait"])
            case "outlives", lifetime:
                return str(lifetime)
            case "use", captured:
                return f"use<{', '.join(variant(each)[1] for each in captured)}>"
        raise ValueError(f"unknown kind of bound: {node}")

    def parameter(self, parameter: Json) -> str:
        name = parameter["name"]
        match variant(parameter["kind"]):
            case "lifetime", lifetime:
                return f"{name}{enclosed(': ', lifetime['outlives'])}"
            case "const", constant:
                default = f" = {constant['default']}" if constant["default"] else ""
                return f"const {name}: {self.type(constant['type'])}{default}"
            case "type", {"is_synthetic": True}:
                return ""  # It stands in the signature, as `impl Trait`.
            case "type", type_:
                bounds = f": {self.bounds(type_['bounds'])}" if type_["bounds"] else ""
                default = f" = {self.type(type_['default'])}" if type_["default"] else ""
                return f"{name}{bounds}{default}"
        raise ValueError(f"unknown kind of parameter: {parameter}")

    def parameters(self, generics: Json) -> str:
        return enclosed("<", filter(None, map(self.parameter, generics["params"])), ">")

    def where(self, generics: Json) -> str:
        return enclosed(" where ", map(self.predicate, generics["where_predicates"]))

    def predicate(self, node: Json) -> str:
        match variant(node):
            case "bound_predicate", bound:
                return f"{self.type(bound['type'])}: {self.bounds(bound['bounds'])}"
            case "lifetime_predicate", bound:
                return f"{bound['lifetime']}: {' + '.join(bound['outlives'])}"
        raise ValueError(f"unknown kind of predicate: {node}")

    def function(self, name: str, function: Json) -> str:
        generics, signature = function["generics"], function["sig"]
        inputs = ", ".join(self.input(*each) for each in signature["inputs"])
        return (
            f"{self.qualifiers(function['header'])}fn {name}{self.parameters(generics)}"
            f"({inputs}){self.output(signature['output'])}{self.where(generics)}"
        )

    def input(self, name: str, type_: Json) -> str:
        text = self.type(type_)
        if name == "self" and text.endswith("Self"):
            return text.removesuffix("Self") + "self"
        return f"{name}: {text}"

    def output(self, type_: Json) -> str:
        return f" -> {self.type(type_)}" if type_ else ""

    @staticmethod
    def qualifiers(header: Json) -> str:
        words = [f"{word} " for word in ("const", "async", "unsafe") if header[f"is_{word}"]]
        abi, _ = variant(header["abi"])
        return "".join(words) + ("" if abi == "Rust" else f'extern "{abi}" ')
