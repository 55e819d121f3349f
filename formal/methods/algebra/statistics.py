"""An expectation whose body reads the draws through one number only, as an expectation over that number."""

from fractions import Fraction

from formal.language.build import add_all, all_of, apply, between, build, entry, eq, implies, ite, le, lt, rebuild
from formal.language.definedness import definedness, scope
from formal.language.substitution import rename, replace, substitute, transform
from formal.language.tree import INT, NONNEG, POSITIVE, Expr, conjuncts, fresh, num
from formal.methods.algebra.gaussians import quadratic
from formal.methods.algebra.setting import algebra_for
from formal.methods.argument import Argument
from formal.symbolic.algebra.entries import Entries
from formal.symbolic.algebra.forms import Form, Monomial, Stuck, collect, term, total
from formal.symbolic.algebra.spelling import spell, spell_term
from formal.symbolic.algebra.words import Words
from formal.symbolic.differential import STANDARD_NORMAL
from formal.symbolic.unrolling import open_subterms

_MOST_WAVES = 6


def by_successes(argument: Argument, law: Expr, x: Expr, body: Expr) -> Expr:
    """The number of ones among Bernoulli draws is binomial. Raises `Stuck` if the body needs more than that number."""
    (single, count), ones = law.args, fresh("c", INT)
    if single.op != "bernoulli" or not body.type.is_real:
        raise Stuck

    def of_a_bit(e: Expr) -> Expr:
        """A function f of one draw is f(0) + (f(1) - f(0)) times the draw."""
        if e.op not in ("sum", "max_over", "min_over") or not e.type.is_real or x not in e.free:
            return e
        draw = apply(x, e.bound[0])
        low, high = (replace(e.body, {draw: num(k)}) for k in (0, 1))
        if e.args[0].value != 1 or e.args[1] is not count or not low.free.isdisjoint((x, *e.bound)):
            return e
        if not argument.holds(definedness(low + high), between(0, ones, count)):
            return e
        if e.op == "sum":
            return low * (count - ones) + high * ones
        if e.op == "max_over" and argument.holds(le(low, high)):
            return ite(le(ones, 0), low, high)
        return ite(le(count, ones), high, ite(le(ones, 0), low, build(e.op[:3], low, high)))

    value = transform(body, of_a_bit)
    if x in value.free:
        value = transform(spell(algebra_for(Entries, argument, body).normal(body)), of_a_bit)
    if x in value.free or not argument.holds(definedness(value), between(0, ones, count)):
        raise Stuck
    (p,) = single.args
    mass = build("binomial", count, ones) * p**ones * (1 - p) ** (count - ones)
    argument.step(f"the number {ones} of ones among the draws is binomial")
    return build("sum", 0, count, mass * value, bound=(ones,))


def _as_quantifier(comparison: Expr) -> Expr | None:
    """A maximum is below a bound if every term is, and above it if some term is."""
    for place, side in enumerate(comparison.args):
        if side.op in ("max_over", "min_over"):
            e = rename(side)
            test = rebuild(comparison, (e.body, comparison.args[1]) if place == 0 else (comparison.args[0], e.body))
            if (e.op == "max_over") == (place == 0):
                return build("forall", implies(scope(e), test), bound=e.bound)
            return build("exists", all_of(scope(e), test), bound=e.bound)
    return None


def _indicator(condition: Expr) -> Expr | None:
    """That of a quantifier over a range, by a product with a factor for each index."""
    e = _as_quantifier(condition) if condition.op in ("le", "lt") else condition
    if e is None or (e.op, e.body.op if e.args else "") not in (("forall", "implies"), ("exists", "and")):
        return None
    i, parts = e.bound[0], conjuncts(e.body.args[0] if e.op == "forall" else e.body)
    if len(parts) < 2 or e.bound[1:] or i.type != INT or (parts[0].op, parts[1].op) != ("le", "le"):
        return None
    (low, first), (last, high), rest = parts[0].args, parts[1].args, all_of(*parts[2:])
    if (first, last) != (i, i) or any(i in end.free or end.type.kind != "int" for end in (low, high)):
        return None
    if e.op == "forall":
        return build("prod", low, high, ite(implies(rest, e.body.body), 1, 0), bound=(i,))
    return 1 - build("prod", low, high, ite(rest, 0, 1), bound=(i,))


def with_products(argument: Argument, body: Expr, x: Expr) -> Expr:
    """Independence serves products. So a choice that turns on all the draws is written with one."""

    def rule(e: Expr) -> Expr:
        flag = _indicator(e.args[0]) if e.op == "if" and e.type.is_real and x in e.args[0].free else None
        return e.args[2] + (e.args[1] - e.args[2]) * flag if flag else e

    found = transform(body, rule)
    return found if found is body or argument.holds(definedness(found)) else body


def _one_wave_each(words: Words, form: Form, x: Expr) -> Form:
    """Products of sines and cosines, as sums."""

    def spread(monomial: Monomial) -> Form:
        waves = [(atom, k) for atom, k in monomial if atom.kind in ("sin", "cos") and x in atom.expr.free]
        if any(k < 0 or k.denominator > 1 for _, k in waves) or not 1 < sum(k for _, k in waves) <= _MOST_WAVES:
            return Form({monomial: 1})
        a, b = sorted([atom for atom, k in waves for _ in range(int(k))][:2], key=lambda atom: atom.kind == "cos")
        assert a.arg and b.arg
        kind = "cos" if a.kind == b.kind else "sin"
        pair = words.wave(kind, a.arg - b.arg) + words.wave(kind, a.arg + b.arg) * (-1 if b.kind == "sin" else 1)
        rest = term(Fraction(1, 2), {atom: k - (atom is a) - (atom is b) for atom, k in monomial})
        return _one_wave_each(words, pair * rest, x)

    return total(spread(monomial) * c for monomial, c in form)


def _along_a_line(argument: Argument, words: Words, law: Expr, x: Expr, e: Expr) -> Expr:
    """If `e` reads x only through a.T * x, that is a normal number, whose deviation may be 0."""
    mean, covariance = law.args
    for u in (it for it in open_subterms(e) if it.type.is_real and x in it.free):
        try:
            curvature, slope = quadratic(words, words.normal(u), x)
        except Stuck:
            continue
        centre, z, a = fresh("m"), fresh("z"), 2 * slope.spelt()
        deviation = build("sqrt", entry(a.T * covariance * a))
        if curvature.terms or x in replace(e, {u: z}).free:
            continue
        s = fresh("s", POSITIVE if argument.holds(lt(0, deviation.body)) else NONNEG)
        middle = spell(words.normal(substitute(u, {x: mean})))
        standardised = (centre if middle.free else middle) + s * z
        line = build("expect", STANDARD_NORMAL, replace(e, {u: standardised}), bound=(z,))
        found = argument.prove.by_rule(line, argument.goal)
        if found and found.value is not None and "expect" not in found.value.ops:
            argument.step(f"a linear form of a Gaussian vector is normal: {u} is", standardised)
            argument.step(f"for a standard normal {z}, and", all_of(eq(centre, middle), eq(s, deviation)))
            argument.include(found.proof)
            return substitute(found.value, {centre: middle, s: deviation})
    raise Stuck


def by_projections(argument: Argument, law: Expr, x: Expr, body: Expr) -> Expr:
    """For a Gaussian vector, and terms that each read it along one direction. Raises `Stuck`."""
    if not body.type.is_real or body.ops.isdisjoint(("sin", "cos", "abs", "max", "min", "if", "sign")):
        raise Stuck
    words = algebra_for(Words, argument, body)
    if body.ops.isdisjoint(("sin", "cos")):
        value = _along_a_line(argument, words, law, x, body)
    else:
        terms = collect(_one_wave_each(words, words.normal(body), x), x).items()
        value = add_all(
            spell(c) * (_along_a_line(argument, words, law, x, spell_term(m)) if m else 1) for m, c in terms
        )
    if not argument.holds(definedness(value)):
        raise Stuck
    return value
