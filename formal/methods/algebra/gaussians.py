"""Gaussian integrals by completing the square, and Gaussian moments by Stein's identity."""

from collections.abc import Callable
from contextlib import suppress
from fractions import Fraction

from formal.kernel.evidence import ClosedForm, Prove
from formal.kernel.goal import Goal
from formal.language.build import build, entry, eq, negate
from formal.language.definedness import definedness
from formal.language.substitution import rename, substitute
from formal.language.tree import ONE, PI, Expr, fresh
from formal.methods.algebra.calculus import dual
from formal.methods.algebra.setting import algebra_for, bounded
from formal.methods.argument import Argument
from formal.symbolic.algebra.forms import ONE_FORM, Form, Monomial, Stuck, collect, term, total
from formal.symbolic.algebra.letters import Matrix, cuts, transposed
from formal.symbolic.algebra.shortening import shortened
from formal.symbolic.algebra.spelling import spell
from formal.symbolic.algebra.words import Words

_HIGHEST_DEGREE = 8


def _pieces(words: Words, monomial: Monomial, x: Expr) -> tuple[list[Matrix], list[Matrix]]:
    """The vectors v and the matrices M such that the monomial is the product of the v.T * x and the x.T * M * x."""
    letter = words.letter("other", x)
    linear: list[Matrix] = []
    square: list[Matrix] = []
    for atom, k in monomial:
        if atom.kind != "trace" or not cuts(atom.data) or k.denominator > 1 or not 0 < k <= _HIGHEST_DEGREE:
            raise Stuck
        word = atom.data if atom.data[0] is letter.T else transposed(atom.data)
        both = word[-1] is letter and len(word) > 1
        middle = word[1:-1] if both else word[1:]
        if word[0] is not letter.T or any(x in it.expr.free for it in middle):
            raise Stuck
        (square if both else linear).extend([Matrix((x.rows, x.rows if both else ONE), {middle: ONE_FORM})] * int(k))
    return linear, square


def quadratic(words: Words, form: Form, x: Expr) -> tuple[Matrix, Matrix]:
    """The symmetric M and the b for which `form` is x.T * M * x + 2 * b.T * x, but for a constant. Raises `Stuck`."""
    curvature, slope = Matrix((x.rows, x.rows), {}), Matrix(x.type.sizes, {})
    for monomial, c in collect(form, x).items():
        linear, square = _pieces(words, monomial, x)
        half = c * Fraction(1, 2)
        if len(linear) + 2 * len(square) > 2:
            raise Stuck
        if len(linear) == 1:
            slope += words.of_terms(slope.sizes, linear[0].terms).scaled(half)
        elif monomial:
            m = (
                words.of_terms(curvature.sizes, square[0].terms)
                if square
                else words.times(linear[0], words.transpose(linear[1]))
            )
            curvature += (m + words.transpose(m)).scaled(half)
    return words.lowest(curvature), words.lowest(slope)


def _moment(words: Words, linear: list[Matrix], square: list[Matrix], covariance: Matrix) -> Form:
    """Stein's identity, E[z.T * g(z)] = E[tr(C * jacobian(g))], takes out one factor at a time."""
    if len(linear) % 2 or not (linear or square):
        return Form.of(1 - len(linear) % 2)

    def without(items: list[Matrix], k: int) -> list[Matrix]:
        return items[:k] + items[k + 1 :]

    def both_ways(m: Matrix) -> Matrix:
        return m + words.transpose(m)

    if linear:
        spread, rest = words.times(covariance, linear[0]), linear[1:]
        pairs = (
            words.number(words.times(words.transpose(v), spread)) * _moment(words, without(rest, k), square, covariance)
            for k, v in enumerate(rest)
        )
        chains = (
            _moment(words, [*rest, words.times(both_ways(m), spread)], without(square, k), covariance)
            for k, m in enumerate(square)
        )
        return total((*pairs, *chains))
    spread, rest = words.times(words.transpose(square[0]), covariance), square[1:]
    trace = total(words.trace(word, spread.sizes[0]) * c for word, c in spread)
    loops = (
        _moment(words, [], [*without(rest, k), words.times(spread, both_ways(m))], covariance)
        for k, m in enumerate(rest)
    )
    return trace * _moment(words, [], rest, covariance) + total(loops)


def polynomial_mean(words: Words, body: Expr, x: Expr, mean: Expr, covariance: Matrix) -> Form:
    """The expectation of a number that is a polynomial in the Gaussian vector x. Raises `Stuck` if it is not one."""
    z = fresh("z", x.type)
    centred = words.normal(substitute(body, {x: mean + z}))
    return total(
        c * _moment(words, *_pieces(words, monomial, z), covariance) for monomial, c in collect(centred, z).items()
    )


def through_pairing(words: Words, body: Expr, of_number: Callable[[Expr], Form]) -> Expr:
    """A linear operation on numbers, extended to arrays by pairing them with an arbitrary one."""
    if not body.type.is_array:
        return shortened(words, of_number(body))
    h = fresh("H", body.type.base)
    return shortened(words, dual(words, of_number(build("tr", h.T * body)), h))


class _Diverges(Exception):
    pass


def _integral(argument: Argument, words: Words, body: Expr, x: Expr) -> Form:
    groups: dict[Form, list[Form]] = {}
    for monomial, c in words.normal(body):
        waves = {atom: k for atom, k in monomial if atom.kind == "exp" and x in atom.expr.free}
        exponent = total(atom.arg * k for atom, k in waves.items() if atom.arg)
        groups.setdefault(exponent, []).append(term(c, {atom: k for atom, k in monomial if atom not in waves}))
    parts = []
    for exponent, factors in groups.items():
        curvature, slope = quadratic(words, exponent, x)
        precision, pull, factor = curvature.scaled(Form.of(-2)), slope.scaled(Form.of(2)), total(factors)
        definite = build("is_spd", precision.spelt())
        if not argument.holds(definite):
            plain = len(groups) == 1 and not factor.mentions(x) and words.nonzero(factor)
            raise _Diverges if plain and argument.holds(negate(definite)) else Stuck
        covariance = words.invert(precision)
        centre = words.times(covariance, pull)
        gap, peak = x - centre.spelt(), words.number(words.times(words.transpose(pull), centre)) * Fraction(1, 2)
        argument.step(
            "complete the square in the exponent",
            eq(spell(exponent), -entry(gap.T * precision.spelt() * gap) / 2 + spell(peak)),
        )
        volume = words.normal((2 * PI) ** (x.rows / 2) / build("sqrt", build("det", precision.spelt())))
        parts.append(volume * words.exp(peak) * polynomial_mean(words, spell(factor), x, centre.spelt(), covariance))
    return total(parts)


@bounded
def space_integral(whole: Expr, goal: Goal, prove: Prove) -> ClosedForm | None:
    """Of polynomials times exponentials of negative definite quadratics."""
    e, argument = rename(whole), Argument(goal, prove)
    if e.type.kind == "complex" or not argument.holds(definedness(e.body)):
        return None
    words = algebra_for(Words, argument, e)
    argument.textbook.append("gaussian_integral")
    with suppress(_Diverges):
        value = through_pairing(words, e.body, lambda body: _integral(argument, words, body, e.bound[0]))
        argument.step("by the Gaussian integral", eq(whole, value))
        return argument.closed_form("Gaussian integral", value)
    argument.step("the exponent is not negative definite, so the integral diverges", whole)
    return argument.closed_form("Gaussian integral", None)
