"""`formal.verify`, and the results that it returns."""

import atexit
import os
import re
import threading
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import MappingProxyType
from typing import Any, overload

from formal.kernel.result import Result, Verdict
from formal.language import reader
from formal.language.claims import Assumption, Claim, Line
from formal.language.printer import show
from formal.language.tree import BOOL, variables
from formal.prover import batch, sources
from formal.render import results_json, terminal
from formal.runtime.depth import allow_deep_trees
from formal.runtime.errors import InputError, Place
from formal.runtime.workers import MEMORY, Pool

_IS_FILE = re.compile(r"^\s*(claim|textbook|use)\s+[\w\"]|\A\s*\Z", re.MULTILINE)


class _Shown:
    """How results look in a console and in a notebook."""

    def _results(self) -> Sequence[Result]:
        raise NotImplementedError

    def explain(self) -> str:
        """The verdicts, with the steps of each proof."""
        return terminal.as_text(self._results(), explain=True)

    def __bool__(self) -> bool:
        """Whether all is as expected, so that `assert formal.verify(...)` means what it says."""
        return not any(result.status for result in self._results())

    def __repr__(self) -> str:
        return terminal.as_text(self._results())

    def _repr_html_(self) -> str:
        from formal.integrations.jupyter import results_html

        return results_html(self._results())


@dataclass(frozen=True, repr=False)
class Decided(_Shown, Result):
    """One claim's result. `outcome` and `lines` hold the trees behind these texts."""

    @property
    def method(self) -> str:
        return self.outcome.method

    @property
    def witness(self) -> Mapping[str, str] | None:
        """The value of each variable at the counterexample, in the claim language."""
        witness = self.outcome.witness
        return None if witness is None else MappingProxyType(results_json.witness_json(witness))

    @property
    def closed_form(self) -> str | None:
        return None if self.outcome.closed_form is None else show(self.outcome.closed_form)

    def _results(self) -> Sequence[Result]:
        return (self,)


@dataclass(frozen=True, repr=False)
class Results(_Shown, Sequence[Decided]):
    """Results in the order of the claims, by position or by name."""

    claims: tuple[Decided, ...]

    @overload
    def __getitem__(self, index: int | str) -> Decided: ...
    @overload
    def __getitem__(self, index: slice) -> "Results": ...
    def __getitem__(self, index: int | str | slice) -> "Decided | Results":
        if isinstance(index, str):
            return {result.name: result for result in reversed(self.claims)}[index]
        return Results(self.claims[index]) if isinstance(index, slice) else self.claims[index]

    def __len__(self) -> int:
        return len(self.claims)

    def __iter__(self) -> Iterator[Decided]:
        return iter(self.claims)

    @property
    def status(self) -> int:
        """The exit status that `formal verify` would give."""
        return batch.status_of([result.status for result in self.claims])

    @property
    def verdict(self) -> Verdict:
        """Of the only claim."""
        return self._only.verdict

    @property
    def witness(self) -> Mapping[str, str] | None:
        """Of the only claim."""
        return self._only.witness

    @property
    def closed_form(self) -> str | None:
        """Of the only claim."""
        return self._only.closed_form

    def to_json(self, explain: bool = False) -> dict[str, Any]:
        """The document that `formal verify --json` writes."""
        return results_json.run_json(self.claims, (), self.status, explain)

    @property
    def _only(self) -> Decided:
        if len(self.claims) != 1:
            raise ValueError(f"there are {len(self.claims)} results: pick one by its position or name")
        return self.claims[0]

    def _results(self) -> Sequence[Result]:
        return self.claims


def verify(
    *inputs: Any,
    only: str | Sequence[str] = (),
    timeout: float = batch.TIMEOUT,
    jobs: int | None = None,
    memory: int = MEMORY,
    cache: bool = True,
    cluster: str | None = None,
    repair: bool = False,
) -> Results:
    """Proves or refutes claims; with no input, the bundled ones.

    An input is the path of a file or folder, the text of a `.claims` file, one statement about reals, or a SymPy
    relation. Input that gives no claims raises `InputError`; a fault inside one claim gives it the verdict `error`.

    >>> verify("(x + 1)^2 = x^2 + 2x + 1").verdict
    'proved'
    """
    allow_deep_trees()
    settings = batch.Settings(timeout, jobs, memory, cache, cluster, repair)
    return decided(claims_of(inputs, only), settings)


def claims_of(inputs: Sequence[Any], only: str | Sequence[str]) -> list[Claim]:
    return sources.select(_claims(inputs or reader.bundled()), [only] if isinstance(only, str) else only)


def claims_in_text(text: str, name: str = "<text>") -> list[Claim]:
    """The text of a file, or the body of one claim, or a statement."""
    from textwrap import dedent

    text = dedent(text.removeprefix("\ufeff").replace("\r\n", "\n"))
    return reader.read_text(text, name) if _IS_FILE.search(text) else [reader.read_expression(text.strip())]


def decided(claims: Sequence[Claim], settings: batch.Settings) -> Results:
    """Workers stay for the next call, with their libraries loaded. They end with this process."""
    key = (os.getpid(), settings.jobs, settings.memory, settings.cluster)
    with _lock:
        pool = _kept.pop(key, None) or batch.pool_for(settings)
    try:
        return Results(tuple(Decided(**vars(result)) for result in batch.decide_all(claims, settings, pool=pool)))
    finally:
        with _lock:
            _close_kept()
            _kept[key] = pool


_lock = threading.Lock()
_kept: dict[tuple[Any, ...], Pool] = {}


@atexit.register
def _close_kept() -> None:
    while _kept:
        key, pool = _kept.popitem()
        if key[0] == os.getpid():  # the copy that a fork of the user's holds is not its to close
            pool.close()


def _claims(given: Any) -> list[Claim]:
    if isinstance(given, list | tuple):
        return [claim for part in given for claim in _claims(part)]
    if isinstance(given, os.PathLike) or (isinstance(given, str) and _is_path(given)):
        return [claim for path in sources.documents_in([Path(given)]) for claim in reader.read_path(path)]
    if isinstance(given, str):
        return claims_in_text(given)
    return [_from_sympy(given)]


def _is_path(text: str) -> bool:
    return "\n" not in text and (text.lower().endswith(sources.SUFFIXES) or os.path.exists(text))


def _from_sympy(relation: Any) -> Claim:
    if isinstance(relation, bool) or type(relation).__name__ in ("BooleanTrue", "BooleanFalse"):
        remedy = "`==` compares the forms of SymPy expressions: write `Eq(left, right, evaluate=False)`."
        raise InputError(f"this was already evaluated to {relation}, so there is nothing left to check", remedy)
    from formal.symbolic.sympy_bridge import Symbols, assumptions_of, from_sympy

    symbols: Symbols = {}
    statement, place = from_sympy(relation, symbols), Place("<sympy>")
    if statement.type != BOOL:
        raise InputError(f"`{relation}` is a value, not a statement", "Give a relation, such as `Eq(left, right)`.")
    assumptions = assumptions_of(symbols)
    plain = [str(symbol) for symbol, x in symbols.items() if x.type.is_real and symbol.is_real is None]
    return Claim(
        "relation",
        place,
        variables=tuple(variables(statement, *assumptions)),
        assumptions=tuple(Assumption(assumption, place) for assumption in assumptions),
        lines=(Line("show", statement, place),),
        notes=(f"taken to be real: {', '.join(plain)}",) if plain else (),
    )
