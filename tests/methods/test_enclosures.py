"""Whatever the kernel's arithmetic encloses, it encloses the value that mpmath computes."""

import random
from fractions import Fraction

import mpmath
import pytest
from flint import arb, fmpq, fmpq_poly

from formal.kernel.certificates import constants
from formal.kernel.certificates.constants import Undecided, ball, precisely
from formal.kernel.certificates.cylinders import gaps
from formal.kernel.certificates.expansions import Expander, beside, value
from formal.kernel.certificates.intervals import enclose, positive_on_box, positive_on_range
from formal.kernel.certificates.primitives import primitive
from formal.language import operations
from formal.language.build import build
from formal.language.lowering import lower
from formal.language.reader import read_expression
from formal.language.tree import EULER, INF, MINUS_INF, ONE, PI, ZERO, num, var

X, Y = var("x"), var("y")
FUNCTIONS = sorted(operations.ANALYTIC)
ARITHMETIC = {"add": mpmath.fadd, "sub": mpmath.fsub, "mul": mpmath.fmul, "div": mpmath.fdiv, "pow": mpmath.power}


@pytest.fixture(autouse=True)
def precision():
    with precisely(), mpmath.workprec(500):
        yield


def draw(rng, leaves, depth=3):
    kind = rng.random()
    if not depth or kind < 0.1:
        return rng.choice([*leaves, *leaves, *leaves, ONE, num(2), num(Fraction(-1, 3)), PI, EULER])
    if kind < 0.5:
        return build(rng.choice(FUNCTIONS), draw(rng, leaves, depth - 1))
    if kind < 0.62:
        return draw(rng, leaves, depth - 1) ** rng.choice([2, 3, -1, -2, Fraction(1, 2), Fraction(-2, 3), *leaves])
    return build(rng.choice(["add", "sub", "mul", "div"]), draw(rng, leaves, depth - 1), draw(rng, leaves, depth - 1))


def exactly(e, point):
    """The value by mpmath, which raises if it is undefined or unwieldy."""
    if e.op == "var":
        return point[e]
    if not e.args:
        return mpmath.mpf(e.data.numerator) / e.data.denominator if e.op == "num" else +getattr(mpmath, e.op)
    args = [exactly(arg, point) for arg in e.args]
    if any(abs(arg) > 2000 or 0 < abs(arg) < 1e-60 for arg in args):
        raise ValueError
    result = -args[0] if e.op == "neg" else (ARITHMETIC.get(e.op) or getattr(mpmath, e.op))(*args)
    if not isinstance(result, mpmath.mpf) or not mpmath.isfinite(result):
        raise ValueError
    return result


def truth(e, point):
    try:
        found = exactly(e, point)
    except (ValueError, ZeroDivisionError):
        return None
    return arb(mpmath.nstr(found, 130)) * arb(1, 1e-50) + arb(0, 1e-80)


def mp(q):
    return mpmath.mpf(int(q.p)) / int(q.q)


def test_expansions_hold_the_function():
    rng, checked = random.Random(1), 0
    for _ in range(450):
        e, point, side = draw(rng, [X]), rng.choice([ZERO, ZERO, ONE, PI / 2, INF, MINUS_INF]), rng.choice([1, -1])
        radius = fmpq(1, rng.choice([4, 16, 256]))
        try:
            terms = Expander({X: beside(point, side)}, radius, rng.choice([1, 3, 5])).expand(primitive(e))
        except Undecided:
            continue
        for t in (radius, radius * fmpq(3, 7)):
            x = point.data / mp(t) if point.op == "inf" else exactly(point, {}) + side * mp(t)
            if (wanted := truth(e, {X: x})) is not None:
                s, log = arb(t), -arb(t).log()
                powers = [
                    (-ball(a) / s**2 - ball(b) / s - ball(c) * log - ball(d) * log.log()) for (a, b, c, d), _ in terms
                ]
                total = sum((ball(c) * power.exp() for (_, c), power in zip(terms, powers, strict=True)), arb(0))
                assert total.overlaps(wanted), (e, point, side, radius)
                checked += total.is_finite()
    assert checked > 300


def test_intervals_and_taylor_forms_hold_the_function():
    rng, checked = random.Random(2), 0
    for _ in range(1200):
        names = rng.choice([[X], [X, Y]])
        e, point, box = draw(rng, names), {}, {}
        for x in names:
            low, width = fmpq(rng.randint(-12, 12), 4), fmpq(rng.choice([1, 8, 64, 512]), 64)
            point[x] = mp(low + width * fmpq(rng.randint(0, 4), 4))
            box[x] = (None if rng.random() < 0.1 else low, None if rng.random() < 0.1 else low + width)
        if (wanted := truth(e, point)) is None or abs(wanted) > 1e20:
            continue
        low, high = enclose(primitive(e), box)[primitive(e)]
        assert not low > wanted, (e, box)
        assert not high < wanted, (e, box)
        above = primitive(e - Fraction(int((wanted * 2**40).upper().ceil().unique_fmpz()) + 1, 2**40))
        assert not positive_on_box(above, False, box), (e, box)
        assert len(names) > 1 or not positive_on_range(above, False, X, box[X]), (e, box)
        checked += 1
    assert checked > 500


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ("sin(pi / 12) * cos(pi / 12)", "1 / 4"),
        ("asin(1 / 2)", "pi / 6"),
        ("exp(log(12) / 2)", "2 * sqrt(3)"),
        ("(e^2 - 1) / (e - 1)", "e + 1"),
        ("sqrt(1 + pi)^3", "(1 + pi) * sqrt(1 + pi)"),
        ("gamma(5 / 2)", "3 * sqrt(pi) / 4"),
        ("tan(7 * pi / 6)", "1 / sqrt(3)"),
    ],
)
def test_constants_cancel_when_equal_and_only_then(left, right):
    a, b = lower(read_expression(f"{left} = {right}").lines[0].statement).args
    assert constants.is_zero(value(a - b))
    assert not constants.is_zero(value(a - b - Fraction(1, 10**100)))


def test_each_gap_between_roots_gets_one_point():
    rng = random.Random(3)
    for _ in range(60):
        roots = sorted(
            {fmpq(rng.randint(1, 9), rng.choice([1, 2, 3, 10**6])) * rng.choice([1, 1, 10**5]) for _ in range(6)}
        )
        polynomials = [fmpq_poly([1, 0, 1]), fmpq_poly([3, 1])]
        for root in roots:
            polynomials[rng.randrange(2)] *= fmpq_poly([-root, 1])
        points = gaps(polynomials)
        assert all(low < x < high for low, x, high in zip([0, *roots], points, [*roots, 10**99], strict=True))
