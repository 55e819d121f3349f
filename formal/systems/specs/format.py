"""Version 1 of the format of specs: one table, from which come both the reader's checks and the JSON Schema."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from formal.systems.concepts import GENESIS
from formal.systems.graph import BLOCK, ROUTING, TRANSFORMATION
from formal.systems.specs.instantiations import ALGEBRAS, FUNCTIONS


class Op(NamedTuple):
    kind: str
    operands: tuple[int, int]  # least and most
    options: tuple[str, ...]
    doc: str
    required: tuple[str, ...] = ()


ONE, TWO = (1, 1), (2, 2)

OPS = {
    "matrix": Op(
        TRANSFORMATION,
        ONE,
        ("to", "bias", "read_as", "properties", "genesis"),
        "A stored matrix on the last axis.",
        ("to",),
    ),
    "product": Op(TRANSFORMATION, TWO, ("read_as",), "Each row of the first, transformed by the second as a matrix."),
    "add": Op(TRANSFORMATION, TWO, ("read_as",), "The first, with the second as a parameter added to it."),
    "multiply": Op(TRANSFORMATION, TWO, ("read_as",), "The first, with the second as a parameter multiplying it."),
    "gain": Op(TRANSFORMATION, ONE, ("genesis",), "A stored vector multiplies each row."),
    "position": Op(TRANSFORMATION, ONE, ("along", "genesis"), "A stored vector for each token is added."),
    "scale": Op(TRANSFORMATION, ONE, ("by", "root"), "Times the number `by`, over the square root of the size `root`."),
    "mask": Op(TRANSFORMATION, (1, 2), ("hide", "offset"), "Blanks where the second is 0, or else at later keys."),
    "pool": Op(TRANSFORMATION, ONE, ("along",), "The sum along an axis."),
    "activation": Op(BLOCK, ONE, ("role", "to"), "A function of each value."),
    "normalise": Op(BLOCK, ONE, ("role", "along"), "Turns scores into weights along an axis."),
    "norm": Op(BLOCK, ONE, ("role", "along", "affine"), "Standardises along an axis."),
    "transpose": Op(ROUTING, ONE, ("axes",), "Swaps two axes, by default the last two."),
    "reshape": Op(ROUTING, ONE, ("to",), "The same values in the same order, in another shape.", ("to",)),
    "merge": Op(ROUTING, ONE, ("along",), "Joins an axis with the next, by default the last two."),
    "concat": Op(ROUTING, (2, 1000), ("along",), "Puts the operands side by side."),
    "repeat": Op(
        ROUTING,
        ONE,
        ("copies", "along", "order"),
        "Copies each entry of an axis, or the whole axis.",
        ("copies", "along"),
    ),
    # Last, because `bias` is also an option of `matrix`.
    "bias": Op(TRANSFORMATION, ONE, ("genesis",), "A stored vector is added to each row."),
}

# The type of each option, or its choices.
OPTIONS: dict[str, str | tuple[str, ...]] = {
    "to": "shape",
    "root": "size",
    "copies": "size",
    "along": "axis",
    "axes": "axes",
    "by": "number",
    "offset": "integer",
    "bias": "flag",
    "affine": "flag",
    "read_as": "name",
    "role": "name",
    "properties": "table",
    "genesis": tuple(GENESIS),
    "hide": ("later", "earlier"),
    "order": ("each", "whole"),
}

TOP = (
    "name",
    "sizes",
    "tokens",
    "batch",
    "inputs",
    "modules",
    "nodes",
    "outputs",
    "expect",
    "instantiation",
    "properties",
)
MODULE = ("inputs", "nodes", "output", "expect")
USE = ("use", "with", "times")
INPUT = ("shape", "properties", "referents", "read_as")
EXPECT_LOCALLY = ("read_as", "invariant", "changing")
EXPECT = (*EXPECT_LOCALLY, "causal", "heads", "residuals")


def schema() -> dict[str, Any]:
    """A JSON Schema, for completion and checks in editors."""
    # YAML 1.1 tools take the names `y`, `n` and `on` for booleans, and `null` for nothing.
    name = {"type": ["string", "boolean", "null"]}
    size = {"type": ["string", "integer", "boolean"]}
    operand, expect = {"$ref": "#/$defs/operand"}, {"$ref": "#/$defs/expect"}

    def some(item: Mapping[str, Any]) -> dict[str, Any]:
        return {"anyOf": [item, {"type": "array", "items": item}]}

    def named(item: Mapping[str, Any]) -> dict[str, Any]:
        return {"type": "object", "additionalProperties": item}

    def record(fields: Mapping[str, Any], *required: str) -> dict[str, Any]:
        return {"type": "object", "properties": fields, "required": list(required), "additionalProperties": False}

    types = {
        "shape": some(size),
        "size": size,
        "axis": size,
        "axes": some(size),
        "name": name,
        "flag": {"type": "boolean"},
    }
    types |= {"number": {"type": "number"}, "integer": {"type": "integer"}, "table": some(some(name))}
    options = {key: types[kind] if isinstance(kind, str) else {"enum": list(kind)} for key, kind in OPTIONS.items()}
    steps = [
        record(
            {op: {**some(operand), "description": own.doc}} | {key: options[key] for key in own.options},
            op,
            *own.required,
        )
        for op, own in OPS.items()
    ]
    steps.append(
        record(dict(zip(USE, (name, some(operand), {"type": "integer", "minimum": 1}), strict=True)), "use", "with")
    )
    nodes = named({"$ref": "#/$defs/node"})
    port = record(dict(zip(INPUT, (some(size), some(name), some(size), name), strict=True)), "shape")
    module = record(dict(zip(MODULE, (some(name), nodes, name, expect), strict=True)), "inputs", "nodes")
    instantiation = named({"enum": list(FUNCTIONS)}) | {"properties": {"algebra": {"enum": list(ALGEBRAS)}}}
    sums = record({"names": some(name), "sum": named(named(name)), "never_null": types["flag"]}, "names")
    top = (size, named(size), some(name), name, named({"anyOf": [some(size), port]}), named(module), nodes, some(name))
    wishes = (named(some(name)), some(name), some(name), types["flag"], size, types["integer"])
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "A coordinated system",
        **record(
            {"version": {"const": 1}} | dict(zip(TOP, (*top, expect, instantiation, sums), strict=True)),
            "version",
            "inputs",
            "nodes",
        ),
        "$defs": {
            "node": {"anyOf": steps},
            "operand": {"anyOf": [name, {"$ref": "#/$defs/node"}]},
            "expect": record(dict(zip(EXPECT, wishes, strict=True))),
        },
    }
