"""Numbers that carry their first derivatives. Higher derivatives are jets of jets.

A jet stands for a function that is smooth near the point: an operation that is not smooth there, or a decision that
could go both ways nearby, raises `Kink`. So partial derivatives that come out are those of a true derivative.
"""

from collections.abc import Callable

from flint import arb

from formal.values.numbers import (
    Extended,
    apply,
    floor,
    imaginary_part,
    is_complex,
    is_zero,
    power,
    real_part,
    reciprocal,
    sign,
    stopped,
)
from formal.values.outcomes import Kink, Undefined, Unknown, Value

# The derivative of each function, from the argument x and the value y.
_SLOPES: dict[str, Callable[[Value, Value], Value]] = {
    "sqrt": lambda x, y: reciprocal(2 * y),
    "exp": lambda x, y: y,
    "log": lambda x, y: reciprocal(x),
    "sin": lambda x, y: apply("cos", x),
    "cos": lambda x, y: -apply("sin", x),
    "tan": lambda x, y: 1 + y * y,
    "asin": lambda x, y: reciprocal(apply("sqrt", 1 - x * x)),
    "acos": lambda x, y: -reciprocal(apply("sqrt", 1 - x * x)),
    "atan": lambda x, y: reciprocal(1 + x * x),
    "sinh": lambda x, y: apply("cosh", x),
    "cosh": lambda x, y: apply("sinh", x),
    "tanh": lambda x, y: 1 - y * y,
    "asinh": lambda x, y: reciprocal(apply("sqrt", 1 + x * x)),
    "acosh": lambda x, y: reciprocal(apply("sqrt", x - 1) * apply("sqrt", x + 1)),
    "atanh": lambda x, y: reciprocal(1 - x * x),
    "erf": lambda x, y: apply("exp", -x * x) * (2 / arb.const_sqrt_pi()),
    "gamma": lambda x, y: y * apply("polygamma0", x),
}


def slope(name: str, x: Value, y: Value) -> Value:
    """The derivative at `x` of a function whose value there is `y`."""
    if name.startswith("polygamma"):
        return apply(f"polygamma{int(name.removeprefix('polygamma')) + 1}", x)
    return _SLOPES[name](x, y)


def _on_cut(name: str, z: Value) -> bool:
    """Whether `z` is on the branch cut of the principal value."""
    along, across = real_part(z), imaginary_part(z)
    if name in ("atan", "asinh"):
        along, across = across, along
    elif name not in ("sqrt", "log", "asin", "acos", "atanh", "acosh"):
        return False
    if not is_zero(across):
        return False
    return sign(along if name in ("sqrt", "log") else along - 1 if name == "acosh" else 1 - along * along) <= 0


class Jet(Extended):
    """`value`, and its derivative in each direction that it depends on."""

    __slots__ = ("slopes", "value")

    def __init__(self, tag: int, value: Value, slopes: dict[int, Value]) -> None:
        self.tag, self.value, self.slopes = tag, value, slopes

    def _chain(self, value: Value, factor: Value) -> "Jet":
        return Jet(self.tag, value, {k: factor * d for k, d in self.slopes.items()})

    def plus(self, other: "Jet") -> "Jet":
        slopes = self.slopes.copy()
        for k, d in other.slopes.items():
            slopes[k] = slopes[k] + d if k in slopes else d
        return Jet(self.tag, self.value + other.value, slopes)

    def shifted(self, constant: Value) -> "Jet":
        return Jet(self.tag, self.value + constant, self.slopes)

    def times(self, other: "Jet") -> "Jet":
        a, b = self.value, other.value
        slopes = {k: d * b for k, d in self.slopes.items()}
        for k, d in other.slopes.items():
            slopes[k] = slopes[k] + a * d if k in slopes else a * d
        return Jet(self.tag, a * b, slopes)

    def scaled(self, constant: Value) -> "Jet":
        return self._chain(self.value * constant, constant)

    def reciprocal(self) -> "Jet":
        inverse = reciprocal(self.value)
        return self._chain(inverse, -(inverse * inverse))

    def root(self, exponent: Value) -> "Jet":
        value = power(self.value, exponent)
        return self._chain(value, exponent * value * reciprocal(self.value))

    def apply(self, name: str) -> "Jet":
        value = apply(name, self.value)
        if is_complex(self.value) and _on_cut(name, stopped(self.value)):
            raise Unknown("a derivative on a branch cut")
        try:
            return self._chain(value, slope(name, self.value, value))
        except Undefined:
            raise Kink from None

    def sign(self) -> int:
        side = sign(self.value)
        if side == 0:
            raise Kink
        return side

    def is_zero(self) -> bool:
        if is_zero(self.value):
            raise Kink
        return False

    def floor(self) -> Value:
        below = floor(self.value)
        if is_zero(self.value - below):
            raise Kink
        return below

    def part(self, which: Callable[[Value], Value]) -> "Jet":
        return Jet(self.tag, which(self.value), {k: which(d) for k, d in self.slopes.items()})

    def stopped(self) -> Value:
        return stopped(self.value)


def split(x: Value, tag: int) -> tuple[Value, dict[int, Value]]:
    """The value and the derivatives of a number that was computed from the jets with this tag."""
    return (x.value, x.slopes) if isinstance(x, Jet) and x.tag == tag else (x, {})
