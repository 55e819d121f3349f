"""One attempt to read a formula, and the rule that exactly one attempt may succeed.

Where notation can be read in two ways, the parser asks `Reading.fork`. `settle` tries every set of answers. Most are
ruled out by the declared types; if two different trees are left, the formula is an error.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from formal.language.latex.atoms import Atom, Row, walk, written
from formal.language.operators import brief
from formal.language.scope import Scope
from formal.language.substitution import canonical, substitute
from formal.language.tree import DIM, ONE, Expr, fresh
from formal.runtime.errors import InputError

MAX_ATTEMPTS = 128
MAX_STEPS = 200_000  # factors read, in all attempts together

T = TypeVar("T")


class Fork(NamedTuple):
    at: Atom
    what: str
    remedy: str


@dataclass
class Reading:
    scope: Scope
    symbols: frozenset[str]  # all that the formula shows
    layout: str  # of derivatives: mixed, numerator or denominator
    answers: dict[Hashable, bool]
    steps: int = 0
    depth: int = 0
    forks: dict[Hashable, Fork] = field(default_factory=dict)
    notes: dict[str, None] = field(default_factory=dict)
    has_layout: bool = False  # whether the layout mattered
    laws: dict[str, Expr] = field(default_factory=dict)  # from conditions such as `x \sim p`
    drawn: set[str] = field(default_factory=set)  # declared variables that `\mathbb{E}_q` is taken to draw
    integrated: dict[str, Atom] = field(default_factory=dict)  # variables of integrals, with the sign if it is bare
    unknown: dict[Expr, Atom] = field(default_factory=dict)  # sizes of `I` and its like, until their places fix them
    sizes: dict[Expr, Expr] = field(default_factory=dict)

    def fork(self, at: Atom, what: str, remedy: str = "Add brackets.", key: str = "") -> bool:
        """Whether to take the second reading. Forks with one `key` are answered alike throughout the formula."""
        self.forks.setdefault(key or (at.serial, what), Fork(at, what, remedy))
        return self.answers.get(key or (at.serial, what), False)

    def note(self, text: str) -> None:
        self.notes[text] = None

    def size_for(self, atom: Atom) -> Expr:
        n = fresh("size", DIM)
        self.unknown[n] = atom
        return n

    def known(self, e: Expr) -> Expr:
        """`e` with the sizes that have been found since it was read."""
        return substitute(e, self.sizes) if self.sizes else e

    def agree(self, these: Sequence[Expr], those: Sequence[Expr]) -> None:
        """Learns what it can from sizes that must be equal."""
        for pair in zip(these, those, strict=False) if self.unknown else ():
            a, b = map(self.known, pair)
            a, b = (a, b) if a in self.unknown else (b, a)
            if a in self.unknown and a not in b.free and b is not ONE:
                self.sizes = {n: substitute(value, {a: b}) for n, value in self.sizes.items()} | {a: b}

    def alike(self, *operands: Expr) -> list[Expr]:
        """Operands of which those that are arrays must have one shape."""
        arrays = [e for e in operands if e.type.is_array]
        for other in arrays[1:]:
            self.agree(arrays[0].type.sizes, other.type.sizes)
        return [self.known(e) for e in operands]

    def finished(self, e: Expr) -> Expr:
        """`e` with no size left open. If all that is declared has one size, there is only one that it can be."""
        for n in [n for n in self.unknown if n in self.known(e).free]:
            atom, meanings = self.unknown[n], [it for it in self.scope.names.values() if isinstance(it, Expr)]
            sizes = {k for it in meanings for part in (it.type, *it.type.parts) for k in part.sizes} - {ONE}
            sizes |= {it for it in meanings if it.type == DIM and not sizes}
            if len(sizes) != 1:
                cause = f"nothing here fixes the size of `{written(atom)}`"
                raise atom.error(cause, r"Give it as a subscript, as in `I_n` or `\mathbf{1}_n`.")
            self.agree([n], list(sizes))
        return self.known(e)


def settle(row: Row, scope: Scope, read: Callable[[Reading], T], trees: Callable[[T], Sequence[Expr]]) -> T:
    """The one reading of `row`. Another layout of derivatives is tried only where the usual one does not fit."""
    symbols = frozenset(atom.text for atom in walk(row))
    first: InputError | None = None
    for layout in [scope.notation.layout] if scope.notation.layout else ["mixed", "numerator", "denominator"]:
        start = Reading(scope, symbols, layout, {})
        found, error = _attempts(start, read, trees)
        if found:
            value, reading = found
            if first:
                reading.note(f"only the transpose of a derivative fits here, so it is read in {layout} layout")
            scope.notes += [note for note in reading.notes if note not in scope.notes]
            return value
        first = first or error
        if not start.has_layout:
            break
    assert first
    raise first


def _attempts(
    start: Reading, read: Callable[[Reading], T], trees: Callable[[T], Sequence[Expr]]
) -> tuple[tuple[T, Reading] | None, InputError | None]:
    pending, errors = [start], []
    found: tuple[T, Reading] | None = None
    steps = 0
    for _ in range(MAX_ATTEMPTS):
        reading = pending.pop()
        reading.steps = steps
        try:
            value = read(reading)
        except InputError as error:
            errors.append(error)
        else:
            if found and [*map(canonical, trees(value))] != [*map(canonical, trees(found[0]))]:
                raise _two_readings(found[1], reading, trees(found[0]), trees(value))
            found = value, reading
        steps, start.has_layout = reading.steps, start.has_layout or reading.has_layout
        if steps > MAX_STEPS:
            break
        asked = [key for key in reading.forks if key not in reading.answers]
        for k, key in enumerate(asked[:MAX_ATTEMPTS]):
            answers = reading.answers | dict.fromkeys(asked[:k], False) | {key: True}
            pending.append(Reading(start.scope, start.symbols, start.layout, answers))
        if not pending:
            # The attempt that got furthest is the likeliest to be what was meant.
            return found, max(errors, key=lambda it: it.place[1:3] if it.place else (), default=None)
    if not start.forks:
        raise errors[0]
    at, what, remedy = next(iter(start.forks.values()))
    raise at.error(f"{what}, and the formula has too many such places to try them all", remedy)


def _two_readings(one: Reading, other: Reading, these: Sequence[Expr], those: Sequence[Expr]) -> InputError:
    key = next(key for key in one.forks if one.answers.get(key, False) != other.answers.get(key, False))
    at, what, remedy = one.forks[key]
    a, b = next(((a, b) for a, b in zip(these, those, strict=False) if a is not b), (these[0], those[0]))
    while a.op == b.op and len(a.args) == len(b.args) and not a.bound:
        differing = [(x, y) for x, y in zip(a.args, b.args, strict=True) if x is not y]
        if not differing or (len(differing) > 1 and a.type.kind != "bool"):
            break
        a, b = differing[0]
    return at.error(f"{what}: this has two readings, `{brief(a)}` and `{brief(b)}`", remedy)
