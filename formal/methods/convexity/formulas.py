"""Showing that a formula is convex, smooth or continuous, that it has a minimum, and where."""

from contextlib import suppress

from formal.kernel.evidence import Proof, Prove
from formal.kernel.goal import Goal
from formal.language import operations
from formal.language.build import add_all, between, build, eq, le, lt, rebuild, zero_like
from formal.language.definedness import definedness, member
from formal.language.lowering import conditions, lower
from formal.language.substitution import rename
from formal.language.tree import ONE, TRUE, ZERO, Expr, fresh, subterms, variables
from formal.methods.algebra.gaussians import quadratic
from formal.methods.algebra.setting import algebra_for
from formal.methods.argument import Argument
from formal.methods.convexity import properties
from formal.methods.convexity.composition import ON_A_SEGMENT, Composition, composition_of, terms
from formal.methods.convexity.properties import Function, inner, length, opened, witnessed
from formal.symbolic.algebra.forms import Stuck
from formal.symbolic.algebra.spelling import spell
from formal.symbolic.algebra.words import Words

_BEYOND_POLYNOMIALS = operations.ANALYTIC | {"apply", "abs", "max", "max_over"}


def _square(rules: Composition) -> Expr:
    """The squared length of the direction in which `rules` differentiates."""
    return inner(rules.h, rules.h) if rules.x.type.is_array else ONE


def _bends_by(rules: Composition, e: Expr, modulus: Expr) -> bool:
    bend = rules.change(e, 2)
    if bend is None:
        return False
    rules.argument.step(f"the second derivative of {e} in a direction {rules.h} is", bend)
    rules.argument.textbook.append(ON_A_SEGMENT)
    return rules.shows(le(modulus * _square(rules) if modulus is not ZERO else ZERO, bend))


def _has_definite_hessian(argument: Argument, f: Function, modulus: Expr) -> bool:
    """For a formula with unknown functions in it, of which only partial derivatives are known to exist."""
    if not f.is_global or "apply" not in f.body.ops or not (f.x.type.is_vector or f.x.type.is_real):
        return False
    z = fresh("z", f.x.type)
    if z.type.is_array:
        test = build("is_psd", build("hessian", f.x, f.at(z), bound=(z,)) - modulus * build("eye", z.rows))
    else:
        test = le(modulus, build("diff", f.x, 2, f.at(z), bound=(z,)))
    argument.textbook.append("second_order_test")
    return argument.shows(conditions(test)) and argument.shows(lower(test), conditions(test))


def _is_convex(argument: Argument, f: Function, modulus: Expr = ZERO) -> bool:
    """Terms that are convex by their build are set aside, and the second-order test is asked about the others."""
    attempt = Argument(argument.goal, argument.prove)
    rules = composition_of(f, attempt)
    if not rules or not f.body.type.is_real:
        return False
    parts = list(terms(f.body, f.x))
    # Strong convexity is looked for in the polynomial terms.
    aside = [it for it in parts if (modulus is ZERO or not _looks_polynomial(it, f.x)) and rules.is_convex(it)]
    rest = add_all(it for it in parts if it not in aside)
    if aside:
        attempt.step("sums, maxima and monotone convex functions of convex functions are convex", add_all(aside))
    if (modulus is ZERO and rest is ZERO) or _bends_by(rules, rest, modulus):
        argument.include(attempt.proof(""))
        return True
    whole = composition_of(f, argument)
    return bool(whole and aside and _bends_by(whole, f.body, modulus)) or _has_definite_hessian(argument, f, modulus)


def _looks_polynomial(term: Expr, x: Expr) -> bool:
    ops = {e.op for e in subterms(term) if x in e.free}
    return ops.isdisjoint(_BEYOND_POLYNOMIALS) and ("norm" not in ops or "pow" in ops)


def convex(goal: Goal, prove: Prove) -> Proof | None:
    found, argument = properties.chord(goal.statement), Argument(goal, prove)
    if not found or not argument.holds(between(0, found.t, 1)):
        return None
    return argument.proof("convexity") if _is_convex(argument, found.f, found.modulus) else None


def smooth(goal: Goal, prove: Prove) -> Proof | None:
    """A symmetric Hessian whose quadratic form is within L |h|^2 has norm at most L; the mean value theorem ends it."""
    found, argument = properties.gradient_gap(goal.statement), Argument(goal, prove)
    rules = found and found[0].x.type.refinement in ("", "positive") and composition_of(found[0], argument)
    if not found or not rules or not (bend := rules.change(found[0].body, 2)):
        return None
    body, limit = found[0].body, found[1] * _square(rules)
    most = rules.greatest_bend(body) or bend
    argument.step(f"the second derivative in a direction {rules.h} is at most", most)
    if not (rules.shows(le(most, limit)) or (most is not bend and rules.shows(le(bend, limit)))):
        return None
    argument.textbook.append("mean_value_inequality")
    if rules.is_convex(body):
        argument.step("it is not negative, as the function is convex", body)
    elif not rules.shows(le(-limit, bend)):
        return None
    return argument.proof("bounded Hessian")


def continuous(goal: Goal, prove: Prove) -> Proof | None:
    found, argument = properties.continuous_at(goal.statement), Argument(goal, prove)
    rules = found and argument.holds(lt(0, found[2])) and composition_of(found[0], argument)
    if not found or not rules or not rules.is_continuous(found[0].body):
        return None
    if not argument.holds(witnessed(goal.statement)[1]):
        return None
    argument.step("it is defined everywhere, and built from continuous functions", found[0].body)
    return argument.proof("continuity")


def optimal(goal: Goal, prove: Prove) -> Proof | None:
    """A convex function is least where its gradient vanishes."""
    for y in variables(goal.statement.args[1]):
        if found := properties.least_at(goal.statement, y):
            (f, point), argument = found, Argument(goal, prove)
            stationary = eq(f.gradient(point), zero_like(y.type))
            if (
                f.x.type.refinement in ("", "positive")
                and argument.holds(member(point, y.type))
                and argument.holds(definedness(stationary))
                and _is_convex(argument, f)
                and argument.shows(stationary)
            ):
                argument.textbook.append("first_order_test")
                return argument.proof("optimality condition")
    return None


def _bowl_and_rest(e: Expr, x: Expr) -> tuple[Expr, list[Expr]]:
    parts = list(terms(e, x))
    return add_all(it for it in parts if _looks_polynomial(it, x)), [it for it in parts if not _looks_polynomial(it, x)]


def _grows_quadratically(rules: Composition, e: Expr) -> bool:
    """Whether `e` is a positive definite quadratic, plus terms that are bounded below."""
    bowl, rest = _bowl_and_rest(e, rules.x)
    if not all(map(rules.is_bounded_below, rest)) or not _is_definite_quadratic(rules, bowl, rules.x):
        return False
    rules.argument.step("this is a positive definite quadratic, and the other terms are bounded below", bowl)
    return True


def _is_definite_quadratic(rules: Composition, e: Expr, x: Expr) -> bool:
    with suppress(Stuck):
        words = algebra_for(Words, rules.argument, e)
        if x.type.is_vector:
            return rules.holds(build("is_spd", quadratic(words, words.normal(e), x)[0].spelt()))
        third, second = rules.change(e, 3), rules.change(e, 2)
        if x.type.is_real and third and second:
            return not words.normal(third) and rules.holds(lt(0, second))
    return False


def attained(goal: Goal, prove: Prove) -> Proof | None:
    """That a minimiser exists."""
    bound, needed, body = witnessed(goal.statement)
    found, argument = properties.minimum(body), Argument(goal, prove)
    if not found or bound != [found[1]] or bound[0] in found[0].body.free or bound[0].type != found[0].x.type:
        return None
    f = found[0]
    rules = composition_of(f, argument)
    if not rules or not f.is_global or not argument.holds(needed):
        return None
    for g, modulus in filter(None, map(properties.convexity, goal.facts)):
        if f.same_as(g) and argument.holds(lt(0, modulus)):
            argument.step("a strongly convex function has a minimum", f.body)
            argument.textbook.append("strongly_convex_minimum")
            return argument.proof("convexity")
    if not rules.is_continuous(f.body) or not _grows_quadratically(rules, f.body):
        return None
    argument.step(f"so it is continuous, and tends to infinity with {length(f.x)}", f.body)
    argument.textbook.append("extreme_value_theorem")
    return argument.proof("coercivity")


def coercive(goal: Goal, prove: Prove) -> Proof | None:
    """That for some radius, a formula is above a given level at all points beyond it."""
    (radii, needed, body), argument = witnessed(goal.statement), Argument(goal, prove)
    points, rule = opened(body)
    if (
        len(radii) != 1
        or len(points) != 1
        or rule.op != "implies"
        or any(it.op not in ("lt", "le") for it in rule.args)
    ):
        return None
    (radius,), (x,), (level, value) = radii, points, rule.body.args
    is_beyond = properties.is_point(x) and radius.type.is_real and rule.args[0].args == (radius, length(x))
    if not is_beyond or radius in rule.body.free or x in level.free:
        return None
    f = properties.function_of(value, x)
    rules = f and f.is_global and argument.holds(needed) and composition_of(f, argument)
    return argument.proof("coercivity") if f and rules and _grows_quadratically(rules, f.body) else None


def integrable(goal: Goal, prove: Prove) -> Proof | None:
    """That the integral over all space of the exponential of a continuous function is finite, by comparison."""
    e, argument = rename(goal.statement.body), Argument(goal, prove)
    is_whole = e.op == "space_integral" or [(it.op, it.data) for it in e.args[:2]] == [("inf", -1), ("inf", 1)]
    if not is_whole or e.body.op != "exp" or not e.body.type.is_real or "sg" in e.ops:
        return None
    body = lower(e.body)
    rules = argument.holds(definedness(e.body)) and Composition(argument, e.bound[0])
    if not rules or not rules.is_continuous(body) or not _grows_quadratically(rules, -body.body):
        return None
    argument.step("so the integrand is continuous, and at most a multiple of a Gaussian", goal.statement)
    argument.textbook += ["comparison_test", "gaussian_integral"]
    return argument.proof("comparison")


def integral_bound(goal: Goal, prove: Prove) -> Proof | None:
    """Bounds the integral of exp(quadratic + rest) by bounding the rest, which leaves a Gaussian integral."""
    argument, sides = Argument(goal, prove), goal.statement.args
    is_upper = sides[0].op == "space_integral"
    whole, limit = sides if is_upper else sides[::-1]
    if whole.op != "space_integral" or whole.body.op != "exp" or not whole.type.is_real:
        return None
    if not is_upper and argument.holds(le(limit, 0)):
        argument.step("the integrand is positive", goal.statement)
        return argument.proof("comparison")
    whole = rename(whole)
    bowl, rest = _bowl_and_rest(whole.body.body, whole.bound[0])
    gaussian = rest and prove.by_rule(rebuild(whole, (build("exp", bowl),)), goal.showing(TRUE))
    if goal.statement.op != "le" or not gaussian or gaussian.value is None:
        return None
    argument.include(gaussian.proof)
    pointwise = (build("exp", add_all(rest)), limit / gaussian.value)
    argument.step("it is enough to bound the other factor of the integrand")
    argument.textbook.append("comparison_test")
    words = algebra_for(Words, argument, limit)
    with suppress(Stuck):
        pointwise = (pointwise[0], spell(words.cancel(words.normal(pointwise[1]))))
    shown = argument.holds(lt(0, gaussian.value)) and argument.shows(le(*(pointwise if is_upper else pointwise[::-1])))
    return argument.proof("comparison") if shown else None
