"""The ways to propose points, in one table."""

from collections.abc import Callable, Iterator
from importlib import import_module
from itertools import count, islice, product
from typing import NamedTuple

from flint import arb, fmpq

from formal.kernel.evidence import Point
from formal.language.build import build, eq
from formal.language.tree import NAT, Expr
from formal.methods.search.equations import Solver
from formal.methods.search.problem import Candidate, Problem
from formal.methods.search.workshop import Workshop
from formal.values import Undefined, Unknown

QUICK, USUAL, THOROUGH = range(3)

# None gives the others their turn: yield something every few milliseconds. A `Point` goes straight to the judge.
Proposals = Iterator[Candidate | Point | None]


class Proposer(NamedTuple):
    function: str  # "module:function" under `formal.methods.search`, from a `Workshop` to `Proposals`
    stage: int  # the first in which it runs
    share: float  # of the time
    applies: Callable[[Problem], bool] = lambda problem: True
    delay: float = 0.0  # seconds that count as spent, so that cheaper proposers go first

    def start(self, shop: Workshop) -> Proposals:
        module, name = self.function.split(":")
        proposals: Proposals = getattr(import_module(f"formal.methods.search.{module}"), name)(shop)
        return proposals


def _free(problem: Problem, *kinds: str) -> list[Expr]:
    fixed = {*problem.sizes, *problem.definitions}
    return [x for x in problem.variables if x.type.kind in kinds and x not in fixed]


def _has_numbers(problem: Problem) -> bool:
    return bool(_free(problem, "int", "real", "complex", "array", "function")) and not problem.sorts


def _has_orders(problem: Problem) -> bool:
    orders = ("lt", "le", "gt", "ge", "each", "is_psd", "is_spd")
    return _has_numbers(problem) and not problem.goal.ops.isdisjoint(orders)


def _has_tails(problem: Problem) -> bool:
    """Whether it asks what sequences do in the end, which no sample shows."""
    return {"exists", "forall"} <= problem.ops and any(f.type.parts[0] == NAT for f in _free(problem, "function"))


def _has_laws(problem: Problem) -> bool:
    return any(e.ops >= {"forall", "apply"} for e in problem.assumptions)


def _is_arithmetical(problem: Problem) -> bool:
    is_plain = all(x.type.is_real for x in problem.variables) and not problem.sorts
    return is_plain and bool(problem.assumptions) and ("floor" in problem.ops or not _free(problem, "real"))


PROPOSERS = (
    Proposer("proposers:samples", QUICK, 3),
    Proposer("proposers:critical", USUAL, 1, _has_numbers),
    Proposer("descent:descend", USUAL, 4, _has_orders),
    Proposer("proposers:integers", USUAL, 2, lambda problem: bool(_free(problem, "int"))),
    Proposer("proposers:convergents", USUAL, 1, lambda problem: bool(_free(problem, "int"))),
    Proposer("templates:polynomials", USUAL, 1, _has_laws),
    Proposer("templates:permutations", USUAL, 1, _has_laws),
    Proposer("newton:roots", USUAL, 1, lambda problem: bool(problem.assumptions) and "eq" in problem.ops, delay=0.02),
    Proposer("proposers:large", THOROUGH, 1, lambda problem: bool(problem.sizes)),
    Proposer("solutions:members", USUAL, 4, lambda problem: {"forall", "iff", "in"} <= problem.ops),
    Proposer("solutions:whole_numbers", USUAL, 1, _is_arithmetical, delay=0.05),
    Proposer("solutions:sequences", USUAL, 2, _has_laws, delay=0.02),
    Proposer("solutions:parameters_of_functions", USUAL, 2, _has_laws, delay=0.02),
    Proposer("solutions:inverse_functions", USUAL, 2, _has_laws, delay=0.01),
    Proposer("models:small", USUAL, 6, lambda problem: bool(problem.sorts)),
    Proposer("algebras:finite", USUAL, 300, lambda problem: bool(problem.sorts)),
    Proposer("algebras:symmetric", USUAL, 40, lambda problem: len(problem.sorts) == 1, delay=0.05),
    Proposer("algebras:affine", USUAL, 60, lambda problem: bool(problem.sorts), delay=0.01),
    Proposer("models:infinite", USUAL, 1, lambda problem: bool(problem.sorts)),
    Proposer(
        "solver:models", USUAL, 2, lambda problem: bool(problem.variables) and not _has_tails(problem), delay=0.02
    ),
    Proposer("solver:models", USUAL, 30, _has_tails, delay=-1),
)

_OPENING = (
    *(("small", 1), ("plain", 2), ("sparse", 1), ("small", 3), ("equal", 2), ("special", 1), ("plain", 3)),
    *(("sparse", 2), ("extreme", 1), ("unit", 2), ("small", 4), ("special", 2), ("plain", 1), ("small", 5)),
)
_STYLES = ("small", "plain", "special", "equal", "fine", "extreme", "sparse", "unit", "mixed", "mixed", "special")
_SIZES = (1, 2, 3, 2, 1, 4, 2, 3, 5, 2, 3, 1, 6, 4, 2, 3, 7, 2, 3)


def samples(shop: Workshop) -> Proposals:
    """Small and boundary values first, then every style at every size."""
    problem = shop.problem
    is_single = all(x in problem.definitions for x in problem.variables) and not problem.sorts
    for turn in shop.memory.setdefault("samples", count()):
        style, size = _STYLES[turn % len(_STYLES)], _SIZES[turn % len(_SIZES)]
        yield shop.draw(*(_OPENING[turn] if turn < len(_OPENING) else (style, size)))
        if is_single:
            return


def large(shop: Workshop) -> Proposals:
    """One size at a time grows, for bounds that forget a factor such as log n."""
    for size, style, n in product((9, 14, 24, 60, 150, 1200), _STYLES[:8], shop.problem.sizes):
        is_square = any(x.type.is_square and n in x.type.free for x in shop.problem.variables)
        yield shop.draw(style, 2, {n: size}) if size < 20 or not is_square else None


def _critical_equations(e: Expr) -> list[Expr]:
    """Where `e` meets the edge of its domain, changes its branch, or only just holds."""
    if e.op in ("div", "mod", "log", "sqrt", "abs", "sign", "relu", "gamma"):
        return [eq(e.args[-1], 0)]
    if e.op in ("pow", "tan", "inv"):
        x = e.args[0]
        return [eq(x if e.op == "pow" else build("cos" if e.op == "tan" else "det", x), 0)] * (
            e.body.value not in (2, 3)
        )
    if e.op in ("lt", "gt", "le", "ge", "ne", "eq", "max", "min") and all(arg.type.is_number for arg in e.args):
        return [eq(*e.args)]
    if e.op == "mul" and e.type.is_real and e.args[0].free != e.free:
        return [eq(factor, 0) for factor in e.args if factor.op in ("add", "sub")]  # a coefficient that vanishes
    return []


def critical(shop: Workshop) -> Proposals:
    """Points on the surfaces where a denominator vanishes or a comparison is tied, which no sample would hit."""
    problem, known = shop.problem, set(shop.problem.variables)
    found = dict.fromkeys(equation for e in problem.terms for equation in _critical_equations(e))
    equations = [e for e in found if e.free and e.free <= known and "inf" not in e.ops and e not in problem.assumptions]
    solvers = [Solver(problem, [*shop.solver.equations, e]) for e in equations[:40]]
    for turn in range(60):
        for solver in solvers:
            yield shop.draw(_STYLES[turn % len(_STYLES)], 1 + turn % 3, solver=solver)


def _outwards(low: int | None, high: int | None) -> Iterator[int]:
    centre = max(low, 0) if low is not None and (high is None or high >= 0) else min(high or 0, 0)
    for step in count():
        inside = [
            k for k in {centre + step: 0, centre - step: 0} if (low is None or low <= k) and (high is None or k <= high)
        ]
        if not inside:
            return
        yield from inside


def _shells(ranges: list[Iterator[int]]) -> Iterator[tuple[int, ...]]:
    """All tuples, in growing boxes."""
    seen: list[list[int]] = [[] for _ in ranges]
    while True:
        grown = False
        for k, values in enumerate(ranges):
            for value in islice(values, 1):
                yield from product(*seen[:k], [value], *seen[k + 1 :])
                seen[k].append(value)
                grown = True
        if not grown:
            return


def integers(shop: Workshop) -> Proposals:
    """Every tuple of the integer variables, nearest to zero first."""
    problem, xs = shop.problem, _free(shop.problem, "int")
    if "integers" not in shop.memory or shop.memory["integers"].gi_frame is None:
        ranges = []
        for x in xs:
            low, high = (None if end is None else int(end) for end in shop.sampler.ends(x, {}))
            least = {"nat": 0, "dim": 1}.get(x.type.refinement)
            ranges.append(_outwards(low if least is None else max(least, low or 0), high))
        shop.memory["integers"] = _shells(ranges)
    for values in shop.memory["integers"]:
        scope = dict(zip(xs, values, strict=True))
        yield (
            Candidate(scope, {})
            if len(xs) == len(problem.variables) and not problem.sorts
            else shop.draw("plain", 2, scope)
        )


def convergents(shop: Workshop) -> Proposals:
    """Integers whose multiples of an irrational constant are nearly whole, which is where floors and sines surprise."""
    problem = shop.problem
    if problem.ops.isdisjoint(("floor", "ceil", "sin", "cos", "tan")):
        return
    constants = [arb.pi()] if not problem.ops.isdisjoint(("sin", "cos", "tan")) else []
    for e in [e for e in problem.terms if e.type.is_real and not e.free and e.op != "num"][:6]:
        try:
            constants += [x for x in [problem.value(e, {})] if type(x) is arb and 1e-6 < abs(x) < 1e6]
        except (Undefined, Unknown):
            continue
    for constant, factor in product(constants, (1, 2, fmpq(1, 2))):
        rest, older, newer = abs(constant * factor).mid().fmpq(), (0, 1), (1, 0)
        while rest and max(newer) < 10**24:
            whole = int(rest.floor())
            older, newer = newer, (older[0] + whole * newer[0], older[1] + whole * newer[1])
            rest = 1 / (rest - whole) if rest != whole else 0
            for x, n in product(_free(problem, "int"), filter(None, newer)):
                yield shop.draw("small", 1, {x: n})
