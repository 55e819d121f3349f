"""Random terms, whose normal forms, signs and closed forms are compared with their values at random points.

python -m tests.soundness.normal_forms FIRST_SEED COUNT
"""

import random
import sys
from contextlib import suppress
from fractions import Fraction

from formal import values
from formal.kernel.goal import Goal
from formal.language.build import build, entry, eq, le, lt
from formal.language.lowering import conditions, lower
from formal.language.reader import read_text
from formal.language.tree import TRUE, allow_deep_trees, num, variables
from formal.methods import CHEAP
from formal.methods.algebra.order import sign_of
from formal.methods.algebra.setting import algebra_for
from formal.methods.argument import Argument
from formal.prover.schedule import Prover
from formal.runtime import clock
from formal.symbolic.algebra.entries import Entries
from formal.symbolic.algebra.forms import Stuck
from formal.symbolic.algebra.spelling import spell
from formal.symbolic.algebra.words import Words

DECLARATIONS = """
let n, p: dim
let m: nat
let j: int
let x, y: real
let c: positive
let u, v: vector(n)
let A, B: matrix(n, n)
let R: matrix(n, p)
let P: spd(n)
let Q: orthogonal(n)
let f: int -> real
let g: (int, int) -> real
let M: int -> matrix(n, n)
"""

# Each `{kind}` is filled at random: I an integer, J an index in 1..n, N a number, C a condition, V a vector, S a square
# matrix. A small letter is the same kind inside the binder of `#`, and `K` is a bound integer.
LEAVES = {
    "I": "0; 1; 2; -1; n; m; j; n + 1; m - 1; {K}; {K}; {K}; {K}; {K} + 1; {K} - 1; n - {K}",
    "J": "1; n; {K}; {K}; {K}; {K}; j; n + 1 - {K}",
    "N": "x; y; x; c; 2; -1; 1 / 2; {I}; f({I}); f({I}); g({I}, {I}); u[{J}]; v[{J}]; A[{J}, {J}]; P[{J}, {J}]",
    "C": "{I} <= {I}; {I} = {I}; {I} != {I}; {K} < {I}; {K} = {I}; x > 0; x = 0; y != 0; f({I}) > 0",
    "V": "u; v; u; ones(n); A[:, {J}]",
    "S": "A; B; A.T; P; Q; Q.T; eye(n); M({I}); R * R.T; u * v.T",
}
NODES = {
    "I": "{I} + {I}; {I} - {I}; 2 * {I}; min({I}, {I}); max({I}, {I}); mod({I}, 2); floor({I} / 2); n * (n + 1) / 2",
    "J": LEAVES["J"],
    "N": "{N} + {N}; {N} - {N}; {N} * {N}; {N} * {N}; {N} / {N}; {N}^2; {N}^{I}; (-1)^{I}; sqrt({N}); abs({N}); "
    "exp({N}); log({N}); max({N}, {N}); sign({N}); floor({N}); cos(pi * {I} / 2 + {N}); factorial({I}); "
    "if {C} then {N} else {N}; if {C} then {N} else 0; if x > 0 then sqrt(x) * {N} else {N}; "
    "sum(# in {I}..{I}, {n}); sum(# in 1..n, {n}); sum(# in 1..n, {n} * {n}); sum(# in 1..{I}, {n}); "
    "sum(# in 1..n, if {c} then {n} else {n}); sum(# in 0..m, {n}); prod(# in {I}..{I}, {n}); prod(# in 1..m, {n}); "
    "max(# in 1..n, {n}); min(# in 0..m + 1, {n}); tr({S}); det({S}); "
    "sum(# in 1..n, if {c} then log({n}) else 0); sum(# in {I}..n, 1 / {n}); {N} * exp(sum(# in 2..n, log(f(#)))); "
    "dot({V}, {V}); norm({V}); {V}[{J}]; {S}[{J}, {J}]",
    "C": "{N} > {N}; {N} = {N}; {C} and {C}; {C} or {C}; not {C}; x > 0 and log(x) < {N}",
    "V": "{V} + {V}; {S} * {V}; {N} * {V}; vector(# in 1..n, {n}); {V} .* {V}; cumsum({V}); softmax({V}); "
    "sum(# in {I}..{I}, {v}); if {C} then {V} else {V}; vector(# in 1..n, if # = {I} then 1 else 0)",
    "S": "{S} + {S}; {S} - {S}; {S} * {S}; {S} * {S}; {S}.T; inv({S}); inv({S} + {S}); {N} * {S}; {S}^{I}; diag({V}); "
    "{V} * {V}.T; tril({S}); if {C} then {S} else {S}; sum(# in {I}..{I}, {s}); prod(# in {I}..{I}, {s})",
}
CALCULUS = (
    "grad({N}, u); grad({N}, A); grad(tr({S} * {S}), A); grad(dot({V}, {V}), u); jacobian({V}, u); diff({S}, x); "
    "diff({N} * sg({N}), x); E(# ~ Categorical(softmax(u)), {n}); E(# ~ Bernoulli(c / (1 + c)), {n} * {n}); "
    "E(a ~ iid(Bernoulli(1 / 3), n), sum(# in 1..n, a(#) * {n}) * sum(# in 1..n, (a(#) + {n})^2)); "
    "E(a ~ iid(Categorical([1 / 3, 2 / 3]), n), f(a({J})) * a({J}) * sum(# in 1..n, if {c} then a(#) else {n}))"
)


def fill(rng, templates, depth, bound):
    template, index = rng.choice(templates.split("; ")), f"k{len(bound)}"

    class Holes:
        def __getitem__(self, kind):
            inside = (*bound, index) if kind.islower() else bound
            if kind == "K":
                return rng.choice((*bound, *bound[-1:]) or ("n", "1", "j"))
            grows = depth > 0 and rng.random() < (0.15 if kind == "I" else 0.85)
            return f"({fill(rng, (NODES if grows else LEAVES)[kind.upper()], depth - 1, inside)})"

    return template.replace("#", index).format_map(Holes())


def random_term(seed):
    rng = random.Random(seed)
    text = fill(
        rng, rng.choice((NODES["N"], NODES["N"], NODES["N"], NODES["V"], NODES["S"], CALCULUS)), seed % 3 + 1, ()
    )
    claim = read_text(f"{DECLARATIONS}claim c:\n  derive {text}")[0]
    return text, None if claim.error else claim.lines[0].statement


def random_point(rng, xs):
    def number():
        return rng.choice((0, 0, 1, -1, 2, -2, 3, Fraction(1, 2), Fraction(-3, 2)))

    def table(rows, columns):
        return build("table", *(number() for _ in range(rows * columns)), data=(rows, columns))

    def value(type):
        if type.kind == "function":
            seen = {}
            return lambda *at: seen.setdefault(tuple(map(int, at)), value(type.parts[-1]))
        if type.kind == "int":
            return rng.randint({"dim": 1, "nat": 0, "": -2}[type.refinement], 4 if type.refinement != "dim" else 3)
        if type.kind == "real":
            return values.evaluate(num(abs(number()) + Fraction(1, 3) if type.refinement else number()))
        rows, columns = (int(values.evaluate(n, point)) for n in type.sizes)
        a, one = table(rows, columns), build("eye", rows)
        if type.refinement == "orthogonal":
            a = (one - a + a.T) * build("inv", one + a - a.T) * rng.choice((1, -1))
        return values.evaluate(a * a.T + one if type.refinement == "spd" else a)

    point = {}
    for x in xs:
        point[x] = value(x.type)
    return point


def consequences(e):
    """What the provers say of `e` wherever it is defined."""
    prover, term = Prover(CHEAP), lower(e)
    goal = Goal(TRUE).assuming(conditions(e))
    if not term.ops.isdisjoint(("grad", "jacobian", "diff", "expect")):
        found = prover.closed_form(term, goal)
        yield from [eq(e, found.value)] if found and found.value else []
        return
    for kind in (Words, Entries):
        with suppress(Stuck):
            algebra = algebra_for(kind, Argument(goal, prover), term)
            if kind is Words and e.type.is_array:
                yield eq(e, algebra.matrix(term).spelt())
                continue
            corner = entry(term, term.rows, 1) if e.type.is_array else term
            form = algebra.normal(corner)
            yield eq(corner, spell(form))
            if (sign := sign_of(algebra, form)) is not None:
                yield (lt if sign else le)(0, corner)


def fault(seed, seconds=1.0):
    """What is wrong with the term of this seed, if anything."""
    allow_deep_trees()
    text, e = random_term(seed)
    if e is None:
        return None
    rng, points = random.Random(seed), []
    for _ in range(24):
        point = random_point(rng, variables(e))
        with suppress(values.Undefined, values.Unknown):
            values.evaluate(e, point, precisions=(96,), steps=20_000)
            points.append(point)
    for formula in (points and clock.within(seconds, lambda: list(consequences(e)))) or ():
        for point in points:
            with suppress(values.Undefined, values.Unknown):
                if values.evaluate(formula, point, precisions=(96,), steps=50_000) is False:
                    shown = {x.name: it for x, it in point.items() if not x.type.parts}
                    return f"seed {seed}: {text}\n  gives {formula}\n  which is false at {shown}"
    return None


if __name__ == "__main__":
    first, count = map(int, sys.argv[1:])
    for seed in range(first, first + count):
        try:
            found = clock.within(3, lambda seed=seed: fault(seed))
        except Exception as error:
            found = f"seed {seed}: {random_term(seed)[0]}\n  raises {error!r}"
        if found:
            print(found, flush=True)
