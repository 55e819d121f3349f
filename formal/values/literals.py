"""From values back to the claim language."""

from decimal import Context, Inexact
from fractions import Fraction

from flint import arb, fmpq

from formal.language.build import build, construct, convert, empty_set
from formal.language.tree import FALSE, IMAGINARY, TRUE, Expr, Type, num
from formal.values.matrices import Matrix
from formal.values.numbers import RATIONAL, Complex, is_exactly_zero
from formal.values.objects import Data, Set
from formal.values.outcomes import Unknown, Value

_MAX_DIGITS = 4000  # Python refuses to print integers that are much longer


def fraction(x: Value) -> Fraction:
    x = fmpq(x)
    return Fraction(int(x.p), int(x.q))


def _decimal(x: Value, digits: int) -> str | None:
    """A rational in decimal notation, if so many digits hold it exactly."""
    context = Context(prec=digits)
    exact = context.divide(int(fmpq(x).p), int(fmpq(x).q))
    return None if context.flags[Inexact] else f"{exact.normalize(context):{'e' if abs(exact) < 1e-4 else 'f'}}"


def literal(x: Value, type: Type, decimals: bool = False) -> Expr:
    """An exact value as an expression of this type. Raises `Unknown` for a ball or a function.

    With `decimals`, a fraction with a long denominator is written as a decimal where it is one, which is not core.
    """
    if isinstance(x, bool):
        return TRUE if x else FALSE
    if isinstance(x, RATIONAL) and fmpq(x).height_bits() < 3 * _MAX_DIGITS:
        if decimals and fmpq(x).q > 20 and (digits := _decimal(abs(x), 20)):
            return convert(build("decimal", data=digits) if x > 0 else -build("decimal", data=digits), type)
        return convert(num(fraction(x)), type)
    if isinstance(x, Complex):
        re, im = (literal(part, Type("real")) for part in (x.re, x.im))
        if not im.value:
            return convert(re, type)
        unit = IMAGINARY if abs(im.data) == 1 else num(abs(im.data)) * IMAGINARY
        return (re + unit if im.data > 0 else re - unit) if re.value else unit if im.data > 0 else -unit
    if isinstance(x, Matrix):
        return build("table", *(literal(entry, Type("real"), decimals) for entry in x.entries), data=x.shape)
    if isinstance(x, Set):
        members = sorted(x.members) if type.parts[0].is_real else x.members
        return build("set", *(literal(y, type.parts[0]) for y in members)) if members else empty_set(type.parts[0])
    if isinstance(x, Data):
        parts = (part for _, part in type.fields(x.constructor))
        return construct(type, x.constructor, *map(literal, x.fields, parts))
    raise Unknown("a value that cannot be written exactly")


def text(x: Value, digits: int = 6, decimals: bool = False) -> str:
    """A value for a reader: exact if it is short, else to so many digits and marked with `…`."""
    if isinstance(x, bool):
        return str(x).lower()
    if isinstance(x, float):
        return str(x)
    if type(x) in RATIONAL and fmpq(x).height_bits() < max(64, 4 * digits):
        if fmpq(x).q == 1 or (fmpq(x).q <= 100 and not decimals):
            return str(x)
        if exact := _decimal(x, max(digits, 10)):
            return exact
    if type(x) in RATIONAL or isinstance(x, arb):
        ball = arb(x)
        if ball.is_exact() and ball.is_integer() and abs(ball) < 10**digits:
            return str(ball.unique_fmpz())
        shown = min(digits, max(1, ball.rel_accuracy_bits() * 3 // 10))
        mantissa, mark, exponent = ball.mid().str(shown, radius=False).partition("e")
        return "0.0…" if ball.contains(0) and ball.rad() < 1e-9 else f"{mantissa}…{mark}{exponent}"
    if isinstance(x, Complex):
        re, im = text(x.re, digits, decimals), text(x.im, digits, decimals)
        return re if is_exactly_zero(x.im) else f"{re} + {im} * I".removeprefix("0 + ").replace("+ -", "- ")
    if isinstance(x, Matrix):
        rows = [", ".join(text(entry, digits, decimals) for entry in row) for row in x.rows]
        return "[" + ", ".join(rows if x.shape[1] == 1 else (f"[{row}]" for row in rows)) + "]"
    if isinstance(x, Set):
        return "{" + ", ".join(text(member, digits) for member in x.members) + "}"
    if isinstance(x, Data):
        return x.constructor + (f"({', '.join(text(field, digits) for field in x.fields)})" if x.fields else "")
    return "a function"
