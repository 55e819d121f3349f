"""Dots between terms, factors or arguments, as in `a_1 + \\dots + a_n`.

A term beside the dots is taken as a pattern, with one of its integers as the counter. The pattern must give the terms
on both sides, and those before them in steps of 1. If patterns that fit give different runs, the dots are an error.
"""

from collections.abc import Hashable, Iterator, Sequence
from fractions import Fraction
from math import factorial, prod
from typing import NamedTuple

from formal.language import binders
from formal.language.build import rebuild
from formal.language.latex.atoms import Atom
from formal.language.latex.ranges import close
from formal.language.operators import brief
from formal.language.sizes import at_least, size
from formal.language.substitution import canonical, substitute
from formal.language.tree import INT, Expr, fresh, num, subterms

_REMEDY = r"Write it with `\sum` or `\prod`."
_MAX_DEPTH = 30  # of a term beside dots
_MAX_EXPONENT = 20
_OPAQUE = ("def", "rec", "eye", "ones", "zeros")  # their integers are sizes, or are not on the page


class Run(NamedTuple):
    """`body` as `k` goes from `first` to `last`. It takes the place of `shown` terms before the dots and one after."""

    k: Expr
    body: Expr
    first: Expr
    last: Expr
    step: int
    shown: int

    def joined(self, word: str) -> Expr:
        """The sum, the product or the vector. Where order matters, a run that falls is counted from its top."""
        if self.step > 0:
            return close(binders.over_range(word, self.k, self.first, self.last, self.body))
        body = self.body
        if word == "vector" or (word == "prod" and body.type.is_array):
            body = substitute(body, {self.k: size(self.first + self.last - self.k)})
        return close(binders.over_range(word, self.k, self.last, self.first, body))


def run(dots: Atom, before: Sequence[Expr], after: Expr, joinable: int) -> Run:
    """The one run from the end of `before` to `after`. Only the last `joinable` terms have its sign."""
    k, found = fresh("k", INT), dict[Hashable, Run]()
    if joinable and dots.is_plain and max(before[-1].depth, after.depth) <= _MAX_DEPTH:
        for term in (after, before[-1]):
            for counter in (it for it in _integers(term) if it.free or (it.value or 0) > 2):
                for it in _runs(k, _with(term, counter, k), before, after, joinable):
                    second = _form(substitute(it.body, {k: it.first + it.step}))
                    found.setdefault((it.shown, second, size((it.last - it.first) * it.step)), it)
    if not found:
        raise dots.error("the terms beside these dots do not show one rule with steps of 1", _REMEDY)
    one, *others = found.values()
    if others:
        a, b = (f"`{brief(it.body)}` from {it.first} to {it.last}" for it in (one, others[0]))
        raise dots.error(f"these dots have two readings, {a} and {b}", _REMEDY)
    return one


def _runs(k: Expr, body: Expr, before: Sequence[Expr], after: Expr, joinable: int) -> Iterator[Run]:
    def gives(value: Expr, term: Expr) -> bool:
        return _form(substitute(body, {k: value})) == _form(term)

    def places(term: Expr) -> list[Expr]:
        shown = [it if "pow" in it.ops else size(it) for it in _integers(term) if it.free or it.value is not None]
        options = dict.fromkeys((*shown, *map(num, range(6))))
        return [value for value in options if gives(value, term)]

    for start, last, step in ((a, b, step) for a in places(before[-1]) for b in places(after) for step in (1, -1)):
        first, shown = start, 1
        while shown < joinable and gives(size(first - step), before[-shown - 1]):
            first, shown = size(first - step), shown + 1
        if shown < len(before) and places(before[-shown - 1]):
            continue  # as in x_1 + x_3 + …, or x_1 - x_2 + …
        missed = substitute(body, {k: size(first - step)})
        if shown < len(before) and missed.free and missed in subterms(before[-shown - 1]):
            continue  # as in log x_1 x_2 ⋯ x_n
        span = size((last - start) * step)
        if span.value is not None:
            is_directed = span.data > 0
        else:
            is_directed = shown > 1 or (start if step > 0 else last).value is not None or at_least(span, -1)
        if is_directed:
            yield Run(k, body, first, last, step, shown)


def _integers(e: Expr) -> list[Expr]:
    inner = [] if e.op in _OPAQUE or e.bound else [it for arg in e.args for it in _integers(arg)]
    return list(dict.fromkeys([e] * (e.type.kind == "int") + inner))


def _with(e: Expr, counter: Expr, k: Expr) -> Expr:
    if e is counter:
        return k
    return e if e.op in _OPAQUE or e.bound or not e.args else rebuild(e, (_with(it, counter, k) for it in e.args))


def _form(e: Expr) -> Hashable:
    """Alike for terms that an author writes alike: `x^0 a` is `a`, and `1/2!` is `1/2`."""
    if e.type.kind == "int" and e.op in ("add", "sub", "neg", "mul") and "pow" not in e.ops:
        e = size(e)
    if e.value is not None:
        return e.value
    if e.op in _OPAQUE or e.bound or not e.args:
        return canonical(e)
    parts = [*map(_form, e.args)]
    numbers = [it for it in parts if isinstance(it, Fraction)]
    if e.op in ("pow", "matpow", "div") and parts[1] == 1:
        return parts[0]
    if e.op in ("pow", "matpow") and parts[1] == 0:
        return Fraction(1)
    if len(numbers) == len(parts) and (value := _number(e.op, numbers)) is not None:
        return value
    if e.op in ("mul", "matmul"):
        flat = [it for part in parts for it in (part[1:] if isinstance(part, tuple) and part[0] == "*" else (part,))]
        flat = [it for it in flat if it != 1]
        return ("*", *flat) if len(flat) > 1 else flat[0]
    return (e.op, e.data, *parts)


def _number(op: str, args: list[Fraction]) -> Fraction | None:
    a, b = args[0], args[-1]
    is_small = b.denominator == 1 and 0 <= b <= _MAX_EXPONENT and a.numerator.bit_length() < 64
    if op in ("pow", "factorial") and is_small:
        return a ** int(b) if op == "pow" else Fraction(factorial(int(b)))
    if op == "div" and b:
        return a / b
    return {"add": a + b, "sub": a - b, "neg": -a, "mul": Fraction(prod(args))}.get(op)
