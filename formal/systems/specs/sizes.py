"""Symbolic sizes. An axis is a product of atoms, slowest first: symbols, and the primes of a literal number."""

import re
from collections.abc import Iterable, Mapping
from math import prod
from typing import Any, NamedTuple

from formal.runtime.errors import InputError, Place, did_you_mean
from formal.systems import documents

ITEM, TOKEN, FEATURE = "item", "token", "feature"
MAX_AXES, MAX_ATOMS, MAX_SIZE = 12, 32, 10**7

_NAME = re.compile(r"[^\W\d][\w-]{0,63}")


class Atom(NamedTuple):
    size: str
    role: str = FEATURE
    sequence: str = ""  # the token size that this is part of
    part: int = 0


Size = tuple[Atom, ...]


def name(value: Any, what: str, at: Place | None) -> str:
    if not isinstance(value, str) or not _NAME.fullmatch(value):
        cause = f"{what} must be a name" + (f", and `{value[:70]}` is none" if isinstance(value, str) else "")
        raise InputError(cause, "Use up to 64 letters, digits, _ and -, starting with a letter.", at)
    return value


def _primes(number: int) -> Iterable[int]:
    divisor = 2
    while number > 1:
        divisor = number if divisor**2 > number else divisor
        while number % divisor == 0:
            number //= divisor
            yield divisor
        divisor += 1


def written(atoms: Iterable[str]) -> str:
    """A product of atoms, with its numbers multiplied out."""
    atoms = list(atoms)
    number = prod(int(atom) for atom in atoms if atom.isdecimal())
    return "*".join([str(number)] * (number > 1) + [atom for atom in atoms if not atom.isdecimal()]) or "1"


class Sizes:
    """The sizes that a spec declares. A number is only an example, for runs; a product defines its name."""

    def __init__(self, top: Mapping[str, Any], overrides: Mapping[str, int]) -> None:
        at = documents.place(top, "sizes")
        self.declared = documents.mapping(top.get("sizes", {}), "`sizes`", at)
        self.examples: dict[str, int] = {}
        self.atoms: dict[str, Size] = {}
        self.roles: dict[str, str] = {}
        self._shapes: dict[str, tuple[Size, ...]] = {}
        for key, role in (("tokens", TOKEN), ("batch", ITEM)):
            for entry in documents.listed(top.get(key, [])):
                size = documents.word(entry, f"`{key}`", documents.place(top, key), self.declared)
                if self.roles.setdefault(size, role) != role:
                    raise InputError(
                        f"`{size}` cannot count both tokens and items", "Use two sizes.", documents.place(top, key)
                    )
        for size in self.declared:
            self._define(name(size, "a size", documents.place(self.declared, size)), ())
        for size, value in overrides.items():
            documents.word(size, "a size to set", at, self.examples)
            self.examples[size] = documents.integer(value, f"the size `{size}`", at, 1, MAX_SIZE)

    def _define(self, size: str, open_: tuple[str, ...]) -> Size:
        if size not in self.atoms:
            at = documents.place(self.declared, size)
            if size in open_ or len(open_) > MAX_ATOMS:
                raise InputError(f"the size `{size}` is defined by itself", "Give one of these sizes a number.", at)
            text = documents.word(self.declared[size], f"the size `{size}`", at)
            if text.lstrip("-")[:1].isdecimal() and "*" not in text:
                self.examples[size] = documents.integer(text, f"the size `{size}`", at, 1, MAX_SIZE)
                atoms: Size = (Atom(size),)
            else:
                atoms = self.size(text, at, (*open_, size))
            if size in self.roles:
                atoms = tuple(Atom(atom.size, self.roles[size], size, part) for part, atom in enumerate(atoms))
            self.atoms[size] = atoms
        return self.atoms[size]

    def size(self, value: Any, at: Place | None, open_: tuple[str, ...] = ()) -> Size:
        atoms: list[Atom] = []
        for factor in map(str.strip, documents.word(value, "a size", at).split("*")):
            if factor.isdecimal():
                atoms += (Atom(str(prime)) for prime in _primes(documents.integer(factor, "a size", at, 1, MAX_SIZE)))
            elif factor in self.declared:
                atoms += self._define(factor, open_)
            else:
                remedy = did_you_mean(factor, self.declared) or "Declare it under `sizes`; join factors with *."
                raise InputError(f"there is no size `{factor}`", remedy, at)
            if len(atoms) > MAX_ATOMS:
                raise InputError(f"a size has over {MAX_ATOMS} factors", "Use one symbol for it.", at)
        return tuple(atoms)

    def shape(self, value: Any, at: Place | None) -> tuple[Size, ...]:
        """From `n h*k` or `[n, h*k]`."""
        text = " ".join(documents.word(axis, "an axis", at) for axis in documents.listed(value))
        if text not in self._shapes:
            axes = "*".join(map(str.strip, text.replace(",", " ").split("*"))).split()
            if not 0 < len(axes) <= MAX_AXES:
                raise InputError(f"a shape has 1 to {MAX_AXES} axes", "Write their sizes, as in `n h*k`.", at)
            self._shapes[text] = tuple(self.size(axis, at) for axis in axes)
        return self._shapes[text]

    def count(self, atoms: Iterable[str]) -> int:
        """A product of atoms, at the example sizes."""
        return prod(int(atom) if atom.isdecimal() else self.examples[atom] for atom in atoms)
