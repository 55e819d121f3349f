"""YAML as plain mappings, lists and strings that remember their lines.

Documents are built from the parser's events: no tag makes an object, depth and alias expansion are bounded before they
cost anything, and a size called `n` or `no` stays a name.
"""

import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from formal.runtime.errors import InputError, Place, did_you_mean
from formal.runtime.files import read_text

MAX_BYTES = 16 * 2**20
MAX_DEPTH = 40
MAX_VALUES = 2_000_000  # counting what each alias stands for

_SLIPS = {
    "\t": "Indent with spaces, not tabs.",
    "```": "Remove the ``` lines of the Markdown fence.",
    "\xa0": "The file holds no-break spaces, as pasted text may: replace them with plain ones.",
}
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


class Table(dict[str, Any]):
    """A mapping, with the line and column of each key."""

    def __init__(self, file: str, start: tuple[int, int]) -> None:
        super().__init__()
        self.file, self.start = file, start
        self.marks: dict[str, tuple[int, int]] = {}


def place(table: object, key: str = "") -> Place | None:
    """Where a key stands. A mapping made in Python has no place."""
    return Place(table.file, *table.marks.get(key, table.start)) if isinstance(table, Table) else None


@dataclass(slots=True)
class _Open:
    """A collection whose end has not been read yet."""

    value: Table | list[Any]
    anchor: str | None
    before: int  # the count of values when it began
    key: str | None = None


def load(path: Path) -> Any:
    return parse(read_text(path, MAX_BYTES), str(path))


def parse(text: str, file: str) -> Any:
    try:
        return _build(text, file)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        line, column = (mark.line, mark.column) if mark else (0, 0)
        shown = "".join(text.split("\n")[line : line + 1])
        known = (remedy for slip, remedy in _SLIPS.items() if slip in (shown if slip == "\t" else text))
        remedy = next(known, "Check the indentation, brackets and quotes.")
        raise InputError(
            f"this is not YAML: {error.problem}", remedy, Place(file, line + 1, column + 1, shown)
        ) from None
    except (yaml.YAMLError, UnicodeError):
        raise InputError("the file holds control characters", "Save it as plain UTF-8 text.", Place(file)) from None


def _build(text: str, file: str) -> Any:
    documents: list[Any] = []
    stack = [_Open(documents, None, 0)]
    anchors: dict[str | None, tuple[Any, int]] = {}
    count = 0

    def refuse(cause: str, remedy: str) -> InputError:
        return InputError(cause, remedy, Place(file, *mark))

    events: Iterable[Any] = yaml.parse(text, _LOADER)
    for event in events:
        kind, mark = type(event), (event.start_mark.line + 1, event.start_mark.column + 1)
        if getattr(event, "tag", None):
            raise refuse(f"the tag `{event.tag}` is not read", "Remove it: only plain values are allowed.")
        if kind is yaml.ScalarEvent:
            value, count = event.value, count + 1
            anchors[event.anchor] = value, 1
        elif kind is yaml.MappingStartEvent or kind is yaml.SequenceStartEvent:
            if len(stack) > MAX_DEPTH:
                raise refuse(f"this is nested more than {MAX_DEPTH} deep", "Name the inner parts.")
            stack.append(_Open(Table(file, mark) if kind is yaml.MappingStartEvent else [], event.anchor, count))
            continue
        elif kind is yaml.MappingEndEvent or kind is yaml.SequenceEndEvent:
            closed = stack.pop()
            value, count = closed.value, count + 1
            anchors[closed.anchor] = value, count - closed.before
        elif kind is yaml.AliasEvent:
            if event.anchor not in anchors:
                raise refuse(f"`*{event.anchor}` names nothing that is complete above it", "Define the anchor first.")
            value, size = anchors[event.anchor]
            count += size
        else:
            continue
        if count > MAX_VALUES:
            raise refuse(f"with its aliases expanded, the file has over {MAX_VALUES:,} values", "Use modules instead.")
        _store(stack[-1], value, mark)
    documents = [document for document in documents if document != ""]
    if len(documents) != 1:
        if documents:
            raise InputError("the file holds several YAML documents", "Keep one, without `---`.", Place(file))
        raise InputError("the file is empty", "Check that it was saved.", Place(file))
    return documents[0]


def _store(into: _Open, value: Any, mark: tuple[int, int]) -> None:
    table = into.value
    if isinstance(table, list):
        table.append(value)
    elif into.key is None:
        if not isinstance(value, str):
            raise InputError("a key must be a name", "Write `name: value`.", Place(table.file, *mark))
        if value in table.marks:
            cause = f"`{value}` is given twice; first on line {table.marks[value][0]}"
            raise InputError(cause, "Rename or remove one.", Place(table.file, *mark))
        into.key, table.marks[value] = value, mark
    else:
        if into.key == "<<" and isinstance(value, Table):
            table.update({key: entry for key, entry in value.items() if key not in table})
        else:
            table[into.key] = value
        into.key = None


def mapping(value: Any, what: str, at: Place | None, keys: Collection[str] | None = None) -> Mapping[str, Any]:
    """`value` as a mapping, with only the given keys."""
    if not isinstance(value, dict):
        raise InputError(f"{what} must be a mapping", "Write it as `key: value` lines.", at)
    for key in value:
        if keys is not None and key not in keys:
            remedy = did_you_mean(str(key).lower(), keys) or "The keys here are " + ", ".join(keys) + "."
            raise InputError(f"{what} has no key `{key}`", remedy, place(value, key))
    return value


def listed(value: Any) -> list[Any]:
    """One value may stand for the list of it."""
    return list(value) if isinstance(value, list | tuple) else [] if value == "" else [value]


def word(value: Any, what: str, at: Place | None, choices: Collection[str] | None = None) -> str:
    if not isinstance(value, str | int) or not str(value).strip():
        raise InputError(f"{what} must be text", "Write a name or a few words here.", at)
    if choices is not None and value not in choices:
        remedy = did_you_mean(str(value).lower(), choices) or "Choose from: " + ", ".join(list(choices)[:20]) + "."
        raise InputError(f"{what} cannot be `{value}`", remedy, at)
    return str(value)


def integer(value: Any, what: str, at: Place | None, least: int = -(10**9), most: int = 10**9) -> int:
    text = str(value) if isinstance(value, str | int) else ""
    if not (text.removeprefix("-").isdecimal() and len(text) < 12 and least <= int(text) <= most):
        raise InputError(f"{what} must be a whole number from {least:,} to {most:,}", "Correct the number.", at)
    return int(text)


def number(value: Any, what: str, at: Place | None) -> float:
    try:
        if math.isfinite(float(value)):
            return float(value)
    except (TypeError, ValueError):
        pass
    raise InputError(f"{what} must be a finite number", "Write it in digits, as in 2 or 0.5.", at)


def flag(value: Any, what: str, at: Place | None) -> bool:
    return word(str(value).lower(), what, at, ("true", "false", "yes", "no")) in ("true", "yes")


def versioned(document: Any, what: str, file: str, keys: Collection[str]) -> Mapping[str, Any]:
    """The top of a stored format."""
    top = mapping(document, what, Place(file), ("version", *keys))
    if "version" not in top:
        raise InputError(f"{what} must state its version", "Add the line `version: 1`.", Place(file, 1))
    if str(top["version"]) not in ("1", "1.0"):
        remedy = "This release of formal reads version 1."
        raise InputError(f"version `{top['version']}` is not known", remedy, place(top, "version"))
    return top
