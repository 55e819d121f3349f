"""Limits, series and infinite products, from the germs of their bodies. Infinities are the floats `inf` and `-inf`."""

import math
from collections.abc import Callable
from functools import reduce
from operator import add

from flint import arb, fmpq

from formal.values import forms
from formal.values.germs import Frame, Germ
from formal.values.matrices import Matrix
from formal.values.numbers import Extended, apply, is_exactly_zero, is_zero, reciprocal, sign, whole
from formal.values.objects import each_number, equal
from formal.values.outcomes import Tie, TooLong, Undefined, Unknown, Value, now, spend
from formal.values.scales import Scale, TooNear

Function = Callable[[Value], Value]


def _end(y: Value, frame: Frame) -> Value:
    """The limit of a value that was computed from the variable of `frame`."""
    if isinstance(y, Matrix):
        ends = y.map(lambda entry: _end(entry, frame))
        if float in map(type, ends.entries):
            raise Undefined
        return ends
    if not isinstance(y, Germ) or y.frame is not frame:
        return y
    if y.scale.trend > 0:
        return y.sign() * math.inf
    if not y.terms and not y.scale.trend:
        raise Tie  # it may oscillate, or more terms may show the limit
    return sum(c for scale, c in y.terms if not scale.trend)


def _far_out(f: Function, **settings: bool) -> tuple[Value, bool]:
    """The limit of f(X), and whether that of f(-X) could be another."""

    def attempt(start: int) -> tuple[Value, bool]:
        frame = Frame(start, **settings)
        return _end(f(frame.variable()), frame), frame.is_sided

    try:
        return attempt(2**48)
    except TooNear:
        return attempt(2**512)


def _agreed(left: Value, right: Value) -> Value:
    if not (left == right if float in (type(left), type(right)) else equal(left, right)):
        raise Undefined
    return left


def _towards(f: Function, target: Value, side: int, **settings: bool) -> Value:
    value, is_sided = _far_out(lambda x: f(target + (side or 1) * reciprocal(x)), **settings)
    if side or not (is_sided or type(value) is float):
        return value  # one Laurent series holds on both sides
    return _agreed(value, _towards(f, target, -1, **settings))


def limit(f: Function, target: Value, side: int, is_sequence: bool) -> Value:
    if type(target) is not float:
        if is_sequence:
            raise Unknown("the limit of a sequence at a finite place")
        return _towards(f, target, side)
    direction = 1 if target > 0 else -1
    try:
        return _far_out(lambda x: f(direction * x), is_whole=is_sequence)[0]
    except Unknown:
        if not is_sequence:
            raise
    even, odd = (_far_out(lambda x, k=k: f(direction * (2 * x + k)), is_whole=True)[0] for k in (0, 1))  # type: ignore[misc]
    return _agreed(even, odd)


def slope(f: Function, x: Value, value: Value) -> Value:
    """The derivative at `x` by its definition, where `f(x)` is `value`."""

    def quotient(y: Value) -> Value:
        step = reciprocal(y - x)
        return each_number(lambda rise: rise * step, f(y) - value)

    if isinstance(x, Extended) or type(x) is arb:
        raise Unknown("a derivative at a kink that is not exactly known")
    found = _towards(quotient, x, 0, is_derivative=True)
    if type(found) is float:
        raise Undefined
    return found


def tolerance(share: int) -> arb:
    """The error that a sum or an integral aims at, when it may take this share of the bits."""
    return arb(2) ** -(40 if now.run.lenient else min(now.run.bits // share, 400))


def _is_summable(scale: Scale) -> bool:
    return scale.compare(Scale(-1, -1)) < 0


def _tail_of_scale(scale: Scale, frame: Frame) -> Value:
    start, power = arb(frame.start), -scale.p
    if not scale.rates and frame.is_whole and not scale.q:
        return arb(power).zeta(start)
    if not scale.rates and not frame.is_whole and power > 1 and scale.q >= 0 and fmpq(scale.q).q == 1:
        return forms.over_interval([({(int(scale.q),): 1}, {(1,): 1 - power})], start.log(), None)
    if not scale.rates and power == 1:
        raise Unknown("a tail that converges too slowly")
    slower = Scale(-2 if scale.rates else -(power + 1) * fmpq(1, 2))
    return scale.over(slower).range_from(frame.start) * _tail_of_scale(slower, frame)


def tail(y: Value, frame: Frame) -> Value:
    """The sum of `y` over the variable of `frame`, from its start on; or the integral, if that variable is real."""
    if isinstance(y, Matrix):
        return y.map(lambda entry: tail(entry, frame))
    if not isinstance(y, Germ) or y.frame is not frame:
        if is_zero(y):
            return 0
        raise Undefined
    if not _is_summable(y.scale):
        y.sign()  # raises unless the terms keep one sign and their size, so that nothing cancels
        raise Undefined
    return sum(c * _tail_of_scale(scale, frame) for scale, c in y.terms + y.rests)


def error(y: Value) -> arb:
    """The largest radius among the balls in `y`."""
    entries = y.entries if isinstance(y, Matrix) else [y]
    return reduce(arb.max, (arb(x).rad() for x in entries))


def best_tail(of: Callable[[int], Value], starts: list[int], goal: arb) -> tuple[int, Value]:
    """The first start whose tail is known to within `goal`, or else the best, and that tail."""
    best = None
    for start in starts:
        try:
            found = of(start)
        except TooNear:
            continue
        if error(found).is_finite() and (best is None or error(found) < error(best[1]) / 2):
            best = start, found
        if best and error(best[1]) < goal:
            break
    if best is None:
        raise TooNear
    return best


def _tail_of_series(f: Function, start: int) -> Value:
    """The sum of f(k) for k from the even `start` on."""
    frame = Frame(start, is_whole=True)
    try:
        return tail(f(frame.variable()), frame)
    except (TooNear, TooLong):
        raise
    except Unknown:
        frame = Frame(start // 2, is_whole=True)
    even, odd = f(2 * frame.variable()), f(2 * frame.variable() + 1)
    for term in (even, odd):
        if isinstance(term, Matrix):
            raise Unknown("an alternating series of matrices")
        if type(end := _end(term, frame)) is float or not is_zero(end):
            raise Undefined
    if all(isinstance(term, Germ) and _is_summable(term.scale) for term in (even, odd)):
        return tail(even, frame) + tail(odd, frame)
    return tail(even + odd, frame)  # the terms tend to zero, so they may be taken in pairs


def _rays(f: Function, low: Value, high: Value) -> list[tuple[Function, int]]:
    """The terms as sequences that run upwards, each with its first index."""
    if math.inf in (low, -high):
        raise Unknown("a range that starts at infinity")
    if type(low) is not float:
        return [(f, whole(low))]
    if type(high) is not float:
        return [(lambda k: f(-k), -whole(high))]
    return [(f, 0), (lambda k: f(-k), 1)]


def _split(f: Function, of_tail: Function, first: int) -> tuple[list[Value], Value]:
    """The first terms of `f`, and the sum of `of_tail` from there on."""
    shift = max(0, first + first % 2)
    starts = [shift + n for n in (32, 256, 2048, 16384) if n == 32 or n < now.run.steps // 4]
    start, rest = best_tail(lambda start: _tail_of_series(of_tail, start), starts, tolerance(2))
    spend(start - first)
    return [f(k) for k in range(first, start)], rest


def _rounded(x: Value) -> Value:
    return arb(x) + 0 if type(x) is fmpq and x.height_bits() > 32 else x


def series(f: Function, low: Value, high: Value) -> Value:
    parts = []
    for g, first in _rays(f, low, high):
        head, rest = _split(g, g, first)
        parts += [*(each_number(_rounded, term) for term in head), rest]
    return reduce(add, parts)


def product(f: Function, low: Value, high: Value) -> Value:
    total = 1
    for g, first in _rays(f, low, high):

        def logarithm(k: Value, g: Function = g) -> Value:
            factor = g(k)
            if isinstance(factor, Matrix) or sign(factor) <= 0:
                raise Unknown("a product of factors that are not positive numbers")
            return apply("log", factor)

        try:
            head, rest = _split(g, logarithm, first)
        except Undefined:
            raise Unknown("a product that may tend to zero") from None
        total *= math.prod(map(_rounded, head)) * (1 if is_exactly_zero(rest) else apply("exp", rest))
    return total
