"""A finite sketch of a claim about sequences, from which Z3 can propose a counterexample.

No model of an ε-N formula is finite. But most wrong ones fail for a sequence that has a first term of its own, then
alternates between two values, and perhaps approaches them like 1/p. For those, each ε need only be tried at one tiny
value and each N at one huge value, tinier and huger the deeper it is nested. This is a heuristic, and proves nothing.
"""

from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import NamedTuple

from formal.language import operations
from formal.language.build import all_of, any_of, build, eq, ite, lt, rebuild
from formal.language.lowering import lower
from formal.language.substitution import instantiate, substitute
from formal.language.tree import REAL, ZERO, Expr, num, subterms, var, variables
from formal.symbolic.unrolling import open_subterms

_SCALE = 1000
_GRID = 4  # real unknowns are multiples of a quarter, so that none can hide between the scales


class Template(NamedTuple):
    sequence: Expr
    first: Expr
    even: Expr
    odd: Expr
    decay: Expr

    def function(self, values: Mapping[str, Expr] | None = None) -> Expr:
        """The sequence as a `fun`, with these values for the unknowns."""
        first, even, odd, decay = (values[x.name] if values and x.free else x for x in self[1:])
        p = var("p", self.sequence.type.parts[0])
        late = even if even is odd else ite(eq(build("mod", p, 2), 0), even, odd)
        body = late if first is even else ite(eq(p, 0), first, late)
        if decay is not ZERO:
            body = decay / (p + 1) if body is ZERO else body + decay / (p + 1)
        return build("fun", body, bound=(p,))


def is_about_sequences(formulas: Sequence[Expr]) -> bool:
    ops = frozenset().union(*(e.ops for e in formulas))
    return (
        "exists" in ops
        and ops.isdisjoint(operations.FINITE | operations.OPAQUE | {"rec"})
        and bool(_sequences(formulas))
    )


def _sequences(formulas: Sequence[Expr]) -> list[Expr]:
    functions = (x for x in variables(*formulas) if x.type.kind == "function" and len(x.type.parts) == 2)
    return [f for f in functions if f.type.parts[0].refinement == "nat" and f.type.parts[1].kind != "int"]


def _samples(quantifier: Expr, scale: int, late: int) -> list[tuple[int | Fraction, int, int]]:
    """Values for the variable, each with the scale that has then been reached, and the index that counts as late."""
    (x,), parts, finer = quantifier.bound, list(subterms(quantifier.body)), scale * _SCALE
    if x.type.kind == "real" and (x.type.refinement == "positive" or lt(0, x) in parts):
        return [(Fraction(1, finer), finer, late), (1, scale, late)]
    if x.type.kind == "real" and not any(e.op == "apply" and x in e.free for e in parts):
        return [(Fraction(k, _GRID), scale, late) for k in range(-_GRID, _GRID + 1)]
    if x.type.refinement not in ("nat", "dim"):
        return []
    start = int(x.type.refinement == "dim")
    inner = {y for e in parts for y in e.bound}
    is_threshold = any(e.op in ("le", "lt") and e.args[0] is x and e.args[1] in inner for e in parts)
    if not is_threshold and any(e.op == "apply" and x in e.free for e in parts):
        return [(p, max(scale, p), late) for p in (*range(start, 3), late + 1, late + 2)]
    return [(start, scale, late), (finer, finer, finer)]


def _sampled(e: Expr, scale: int = 1, late: int = _SCALE) -> Expr:
    if e.op in ("forall", "exists") and (samples := _samples(e, scale, late)):
        cases = (_sampled(instantiate(e, num(x)), reached, index) for x, reached, index in samples)
        return all_of(*cases) if e.op == "forall" else any_of(*cases)
    if e.op in ("forall", "exists", "not", "and", "or", "implies", "iff"):
        return rebuild(e, (_sampled(arg, scale, late) for arg in e.args))
    return e


def sketch(formulas: Sequence[Expr], decays: bool, low: int, high: int) -> tuple[list[Expr], list[Template]]:
    """The formulas at sample values, with the unknowns of the templates for their sequences."""
    templates = []
    for f in _sequences(formulas):
        result = f.type.parts[1]
        decay = var(f"{f.name} decay", REAL) if decays and result == REAL else ZERO
        first, even, odd = (var(f"{f.name} {part}", result) for part in ("first", "even", "odd"))
        templates.append(Template(f, first, even, odd, decay))
    functions = {template.sequence: template.function() for template in templates}
    sampled = [lower(substitute(_sampled(e), functions)) for e in formulas]
    reals = [e for e in open_subterms(*sampled) if e.op in ("var", "apply") and e.type.kind == "real"]
    grid = (any_of(*(eq(x, Fraction(k, _GRID)) for k in range(low * _GRID, high * _GRID + 1))) for x in reals)
    return [*sampled, *grid], templates
