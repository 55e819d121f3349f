"""Claims and results as plain JSON data, so that the cache neither keys on `repr` nor loads a pickle.

A tree is a row of a table, and refers to earlier rows. A result continues the table of its claim, so it is read back in
terms of that claim's own variables and lines, wherever in a file the claim has moved since.
"""

from dataclasses import fields, is_dataclass
from fractions import Fraction
from typing import Any

from formal.kernel.evidence import Step
from formal.kernel.result import Basis, Derivation, Outcome, Repair, Witness
from formal.language.claims import Claim, Line
from formal.language.tree import Expr, Type

_RECORDS = {record.__name__: record for record in (Basis, Derivation, Outcome, Repair, Step, Witness)}


class Table:
    """`meaning` is all of a claim that can bear on its result, apart from the claims that it cites."""

    def __init__(self, claim: Claim) -> None:
        self._lines = claim.lines
        self._numbers: dict[Expr | Type, int] = {}
        self._rows: list[Any] = []
        self._fresh: dict[str, str] | None = {}
        parts = (
            claim.name,
            claim.title if claim.is_textbook else None,
            claim.expect,
            claim.variables,
            claim.definitions,
            tuple((part.statement, part.name, part.is_axiom) for part in claim.assumptions),
            tuple((line.kind, line.statement, line.name, line.induction, line.using) for line in claim.lines),
            tuple(obligation.statement for obligation in claim.obligations),
        )
        self.meaning = self.write(parts)
        self._fresh = None

    def write(self, value: object) -> Any:
        start = len(self._rows)
        data = self._data(value)
        return [self._rows[start:], data]

    def read(self, written: Any) -> Any:
        rows, data = written
        trees = list(self._numbers)
        for is_type, *parts in rows:
            values = [self._value(part, trees) for part in parts]
            trees.append(Type(*values) if is_type else Expr(*values))
        return self._value(data, trees)

    def _data(self, value: Any) -> Any:
        if isinstance(value, (Expr, Type)):
            if value not in self._numbers:
                self._rows.append([isinstance(value, Type), *map(self._data, self._parts(value))])
                self._numbers[value] = len(self._numbers)
            return {"tree": self._numbers[value]}
        if isinstance(value, (tuple, list)):
            return [self._data(part) for part in value]
        if value is None or isinstance(value, (str, int, float)):
            return value
        if isinstance(value, Fraction):  # in hexadecimal, since Python limits the length of decimal integers
            return {"fraction": [hex(value.numerator), hex(value.denominator)]}
        if isinstance(value, Line):
            return {"line": self._lines.index(value)}
        if is_dataclass(value) and type(value).__name__ in _RECORDS:
            return {type(value).__name__: [self._data(getattr(value, field.name)) for field in fields(value)]}
        raise ValueError(f"a {type(value).__name__} cannot be recorded")

    def _parts(self, tree: Expr | Type) -> tuple[Any, ...]:
        if isinstance(tree, Type):
            return tuple(tree)
        data = tree.data
        if tree.op == "var" and "#" in data and self._fresh is not None:  # the serial numbers differ between runs
            data = self._fresh.setdefault(data, f"{data.partition('#')[0]}#{len(self._fresh)}")
        return tree.op, tree.args, data, tree.bound, tree.type

    def _value(self, data: Any, trees: list[Expr | Type]) -> Any:
        if isinstance(data, list):
            return tuple([self._value(part, trees) for part in data])
        if not isinstance(data, dict):
            return data
        ((kind, content),) = data.items()
        if kind == "tree":
            return trees[content]
        if kind == "line":
            return self._lines[content]
        if kind == "fraction":
            return Fraction(int(content[0], 16), int(content[1], 16))
        return _RECORDS[kind](*self._value(content, trees))
