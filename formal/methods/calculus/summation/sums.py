"""Finite sums with explicit terms: by an antidifference, or by a recurrence in a variable of the bounds."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from formal.kernel.evidence import ClosedForm, Prove
from formal.kernel.goal import Goal
from formal.language.build import all_of, build, eq, ite, le, lt
from formal.language.definedness import definedness
from formal.language.substitution import rename, replace, substitute
from formal.language.tree import FALSE, INT, ONE, TRUE, ZERO, Expr, fresh, num, subterms
from formal.methods.calculus.context import Context, in_range, rule
from formal.methods.calculus.forms.angles import commensurate
from formal.methods.calculus.forms.hypergeometric import Reader, Term, by_shape, collected, geometric, written
from formal.methods.calculus.forms.partial_fractions import partial_fractions
from formal.methods.calculus.forms.parts import exponential, over, times
from formal.methods.calculus.forms.polynomials import atoms, coefficients, is_rational_in, linear, rank
from formal.methods.calculus.forms.simplify import with_atoms
from formal.methods.calculus.forms.terms import Terms
from formal.methods.calculus.summation.telescoping import telescope
from formal.symbolic.folding import minus, negative, plus, power, product, product_of, total
from formal.symbolic.series import Stuck
from formal.symbolic.special import bernoulli_polynomial

MOST_TERMS_WRITTEN = 40
_OPAQUE = frozenset(("apply", "entry", "sg", "select", "norm", "det", "tr"))


def is_explicit(body: Expr, k: Expr) -> bool:
    """Whether the term is a number given by a formula in `k`, rather than by an unknown sequence."""
    return body.type.is_number and not any(e.op in _OPAQUE and k in e.free for e in subterms(body))


def evaluate(term: Expr, goal: Goal, prove: Prove) -> ClosedForm | None:
    """The rule for `sum`."""
    return rule("summation", _sum, term, goal, prove) if is_explicit(term.body, term.bound[0]) else None


def _sum(term: Expr, context: Context) -> Expr:
    context.require(definedness(term))
    term = rename(term)
    value = add_up(term.body, term.bound[0], term.args[0], term.args[1], context)
    context.step("So", eq(term, value))
    return value


def add_up(body: Expr, k: Expr, low: Expr, high: Expr, context: Context) -> Expr:
    """The sum of a term that is defined over the range."""
    from formal.methods.calculus.summation.recurrences import by_recurrence

    count = context.simplify(high - low + 1)
    if count.value is not None and count.value <= MOST_TERMS_WRITTEN:
        return context.simplify(total(substitute(body, {k: plus(low, j)}) for j in range(int(count.value))))
    if (cs := coefficients(body, k)) is not None and context.holds(le(0, count)) and context.holds(definedness(body)):
        context.step("Sum the powers by Faulhaber's formula")
        return context.simplify(
            total(c * (_faulhaber(j, plus(high, 1)) - _faulhaber(j, low)) for j, c in enumerate(cs))
        )
    if context.sign(count) <= 0:
        return ZERO
    return context.simplify(
        context.attempt([_at_a_kink, by_antidifference, by_recurrence, _in_pairs], body, k, low, high, context)
    )


def _at_a_kink(body: Expr, k: Expr, low: Expr, high: Expr, context: Context) -> Expr:
    """Splits the range where a comparison of the index changes."""
    kinks = [e for e in subterms(body) if e.op in ("abs", "sign", "min", "max", "lt", "le", "eq") and k in e.free]
    if not kinks or not kinks[0].free <= body.free or any(arg.type.kind != "int" for arg in kinks[0].args):
        raise Stuck
    kink = kinks[0]
    slope, intercept = linear(minus(*kink.args) if len(kink.args) > 1 else kink.args[0], k)
    if slope.value not in (1, -1):
        raise Stuck
    root, parts = context.simplify(-intercept * slope), []
    for side in (-1, 0, 1):
        a = low if side < 0 or context.decide(le(plus(root, side), low)) else plus(root, side)
        b = high if side > 0 or context.decide(le(high, plus(root, side))) else plus(root, side)
        formula = _on_side(kink, side * int(slope.data))
        inside = context.given(*in_range(a, k, b))
        parts.append(add_up(inside.simplify(replace(body, {kink: formula})), k, a, b, context))
    context.step("Split the sum at", eq(k, root))
    return total(parts)


def _on_side(kink: Expr, sign: int) -> Expr:
    """What a comparison, a sign or an extreme is when its first argument less its second has this sign."""
    if kink.op in ("abs", "sign"):
        return product(sign, kink.args[0] if kink.op == "abs" else ONE)
    if kink.op in ("min", "max"):
        return kink.args[(sign > 0) == (kink.op == "min")]
    return TRUE if {"lt": sign < 0, "le": sign <= 0, "eq": sign == 0}[kink.op] else FALSE


def _in_pairs(body: Expr, k: Expr, low: Expr, high: Expr, context: Context) -> Expr:
    """A term that depends on the parity of the index, two at a time."""
    if body.ops.isdisjoint(("floor", "ceil", "mod")) or low.value is None:
        raise Stuck
    j, count = fresh("j", INT), context.simplify(high - low + 1)
    last = build("floor", count / 2) - 1
    inside = context.given(*in_range(ZERO, j, last))
    pair = inside.simplify(total(substitute(body, {k: plus(low + 2 * j, r)}) for r in (0, 1)))
    if not pair.ops.isdisjoint(("floor", "ceil", "mod")):
        raise Stuck
    context.step("Take the terms in pairs", pair)
    odd_one = ite(eq(build("mod", count, 2), 1), substitute(body, {k: high}), 0)
    return plus(add_up(pair, j, ZERO, last, context), odd_one)


def _faulhaber(j: int, n: Expr) -> Expr:
    return bernoulli_polynomial(j + 1, n) / (j + 1)


def by_antidifference(body: Expr, k: Expr, low: Expr, high: Expr, context: Context) -> Expr:
    """For a range that is not empty."""
    return context.attempt([_by_gosper, _waves, _by_cancelling, _arctangents], body, k, low, high, context)


def _by_gosper(body: Expr, k: Expr, low: Expr, high: Expr, context: Context) -> Expr:
    where, ends = in_range(low, k, high), list[Term]()
    for term in (t for group in by_shape(Reader([k], context.given(*where)).terms(body)) for t in _joined(group)):
        found = telescope([term], k, context)
        found.require_defined(context, *where)
        ends += [found.after(high), found.before(low).times(Term(num(-1)))]
    value = written(ends, context)
    context.step("The terms are differences, by Gosper's algorithm, and the sum telescopes to", value)
    return value


def _joined(group: list[Term]) -> list[Term]:
    return group if len(group) == 1 else collected(group)


def with_waves(body: Expr, k: Expr, context: Context) -> list[tuple[Term, Expr | None]]:
    """A real term with sines or cosines in it, as hypergeometric terms that each have at most one of them."""
    if not body.type.is_real or not any(e.op in ("sin", "cos") and k in e.free for e in subterms(body)):
        raise Stuck
    marks = {e: fresh("g", e.type.base) for e in subterms(body) if e.op in ("pow", "exp") and k in e.args[-1].free}
    reader, back = Reader([k], context), {mark: e for e, mark in marks.items()}
    pairs = Terms(k, context).with_waves(replace(body, marks))
    return [
        (term, wave and substitute(wave, back)) for p, wave in pairs for term in reader.terms(substitute(p.whole, back))
    ]


def _waves(body: Expr, k: Expr, low: Expr, high: Expr, context: Context) -> Expr:
    """Polynomials times powers times sines and cosines, as parts of complex geometric sums."""
    inside = context.given(*in_range(low, k, high))
    value = total(
        _wave(term, wave, k, low, high, context) if wave else _by_gosper(written([term], inside), k, low, high, context)
        for term, wave in with_waves(body, k, inside)
    )
    context.step("Sum the waves as parts of geometric sums")
    return value


def _wave(term: Term, wave: Expr, k: Expr, low: Expr, high: Expr, context: Context) -> Expr:
    if coefficients(term.rational, k) is None:
        raise Stuck
    step, phase = linear(wave.args[0], k)
    front, ratio = geometric(term, k, context)
    if ratio is not ONE and context.is_zero(ratio):
        raise Stuck
    z = times((ratio, ZERO), exponential((ZERO, step)))
    gap = build("sin", step / 2) if ratio is ONE else 1 - 2 * ratio * build("cos", step) + ratio**2
    if context.is_zero(gap):
        if ratio is not ONE:
            raise Stuck
        return product(build(wave.op, phase), _by_gosper(written([term], context), k, low, high, context))
    inverse = over((ONE, ZERO), (minus(z[0], 1), z[1]))
    angle = wave.args[0]
    if ratio is ONE:
        # Half a step of the angle is taken out of the first 1/(z - 1), which keeps the result short.
        inverse = times(exponential((ZERO, -step / 2)), (ZERO, -1 / (2 * gap)))
        angle = angle - step / 2
    # Summing by parts, the antidifference of P z^k is z^k / (z - 1) times the sum of (-z / (z - 1))^j differences of P.
    polynomial, whole = term.rational, (ZERO, ZERO)
    weight = (ZERO, -1 / (2 * gap)) if ratio is ONE else inverse
    while polynomial is not ZERO:
        whole = plus(whole[0], product(polynomial, weight[0])), plus(whole[1], product(polynomial, weight[1]))
        polynomial = context.simplify(substitute(polynomial, {k: k + 1}) - polynomial)
        weight = times(weight, times((negative(z[0]), negative(z[1])), inverse))
    size = product(front, power(ratio, k))
    antidifference = product(size, times(whole, exponential((ZERO, angle)))[wave.op == "sin"])
    return minus(substitute(antidifference, {k: plus(high, 1)}), substitute(antidifference, {k: low}))


def _arctangents(body: Expr, k: Expr, low: Expr, high: Expr, context: Context) -> Expr:
    """atan(u(k + h)) - atan(u(k)) for a linear u, which is atan(slope h / (1 + u(k) u(k + h))) if that is positive."""
    if body.op == "neg":
        return negative(_arctangents(body.args[0], k, low, high, context))
    cs = coefficients(context.simplify(1 / body.args[0]), k) if body.op == "atan" else None
    if not cs or len(cs) != 3:
        raise Stuck
    for h in (1, 2, 3, 4):
        u = context.simplify(h * (cs[2] * k + (cs[1] - h * cs[2]) / 2))
        denominator = 1 + u * substitute(u, {k: k + h})
        if context.simplify(denominator * body.args[0] - h * h * cs[2]) is ZERO:
            context.require(lt(0, denominator), *in_range(low, k, high))
            context.step("By the subtraction formula, the term is a difference of two values of", build("atan", u))
            ends = ((plus(high, j + 1), plus(low, j)) for j in range(h))
            return total(minus(*(build("atan", substitute(u, {k: end})) for end in pair)) for pair in ends)
    raise Stuck


def _by_cancelling(body: Expr, k: Expr, low: Expr, high: Expr, context: Context) -> Expr:
    """Takes the term apart, and pairs each part with the others that are its shifts."""
    where = in_range(low, k, high)
    inside = context.given(*where).firm()
    classes: dict[Expr, dict[int, Expr]] = {}
    parts = []
    summands = _summands(body, k, inside)
    context.require(all_of(*(definedness(c * g) for c, g in summands)), *where)
    if not inside.equal(body, total(c * g for c, g in summands)):
        raise Stuck
    for c, g in summands:
        if coefficients(g, k) is not None:
            parts.append(_by_gosper(product(c, g), k, low, high, context))
            continue
        first, shift, scale = next(_matches(g, classes, k, inside), (g, 0, ONE))
        moved = scale * substitute(first, {k: plus(k, shift)})
        if not (context.holds(definedness(moved), *where) and inside.equal(g, moved)):
            raise Stuck
        weights = classes.setdefault(first, {})
        weights[shift] = plus(weights.get(shift, ZERO), product(c, scale))
    for g, weights in classes.items():
        if not context.is_zero(total(weights.values())):
            raise Stuck
        least = min(weights)
        for shift, weight in weights.items():
            ends = (
                minus(substitute(g, {k: plus(high, j + 1)}), substitute(g, {k: plus(low, j)}))
                for j in range(least, shift)
            )
            parts.append(product(weight, total(ends)))
    value = total(parts)
    context.require(definedness(value))
    context.step("Shifts of the same parts cancel, and the sum telescopes to", value)
    return value


def _matches(g: Expr, classes: Iterable[Expr], k: Expr, context: Context) -> Iterator[tuple[Expr, int, Expr]]:
    for first in classes:
        for shift in (1, -1, 2, -2, 3, -3, 4, -4):
            scale = context.simplify(g / substitute(first, {k: plus(k, shift)}))
            if k not in scale.free:
                yield first, shift, scale


def _summands(body: Expr, k: Expr, context: Context) -> list[tuple[Expr, Expr]]:
    """Constants and functions of `k` whose products add up to the term: roots leave denominators, logarithms expand."""
    powers = sorted((atom for atom in atoms(body) if k in atom.free), key=rank)
    if powers and all(atom.op in ("pow", "exp") and k in atom.args[-1].free for atom in powers):
        return _in_one_power(body, powers, k, context)
    found = []
    for p in Terms(k, context, context.sign).of(context.rationalised(body)):
        rational = {base: j for base, j in p.powers.items() if is_rational_in(base, k) and j.value is not None}
        whole = product_of(power(base, j.data // 1) for base, j in rational.items())
        rest = product(
            product_of(power(base, j.data % 1) for base, j in rational.items()), p.without(*rational).varying
        )
        for fraction in partial_fractions(whole, k, context).terms(k):
            found.append((p.coefficient, context.simplify(product(fraction, rest))))
    merged: dict[Expr, Expr] = defaultdict(lambda: ZERO)
    for c, g in found:
        same = next(((h, s) for h in merged if k not in (s := context.simplify(g / h)).free), (g, ONE))
        merged[same[0]] = context.simplify(merged[same[0]] + c * same[1])
    return [(c, g) for g, c in merged.items() if c is not ZERO]


def _in_one_power(body: Expr, powers: list[Expr], k: Expr, context: Context) -> list[tuple[Expr, Expr]]:
    """Partial fractions of a rational function of q^k."""
    t, starts = fresh("t"), [substitute(atom, {k: ZERO}) for atom in powers]
    rates = [
        context.simplify(build("log", substitute(atom, {k: ONE}) / start))
        for atom, start in zip(powers, starts, strict=True)
    ]
    unit, multiples = commensurate(rates, context)
    formulas = {atom: start * t**j for atom, start, j in zip(powers, starts, multiples, strict=True)}
    fractions = partial_fractions(with_atoms(body, formulas), t, context).terms(t)
    return [(ONE, substitute(fraction, {t: context.simplify(build("exp", unit * k))})) for fraction in fractions]
