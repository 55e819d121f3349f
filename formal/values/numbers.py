"""Arithmetic on numbers: rationals while they last, Arb balls after that, and numbers that carry more than a value.

`+`, `-` and `*` are Python's. All else is here, and every decision about a real number goes through `sign`.
"""

import math
from collections.abc import Callable
from itertools import count
from typing import Self

from flint import acb, arb, fmpq, fmpz

from formal.values.outcomes import Tie, Undefined, Unknown, Value, every, guess, now, spend

RATIONAL = (int, fmpq)
HALF = fmpq(1, 2)
_NARROW = arb(2) ** -30

new_tag = count(1).__next__


def exact_bits() -> int:
    """The size past which a rational becomes a ball. FLINT aborts the process on numbers that exhaust the memory."""
    return 2**14 if now.run.lenient else 2**22


class Extended:
    """A number with more structure, such as a jet. Its parts are numbers of lower `tag`, which are constants to it."""

    __slots__ = ("tag",)
    tag: int

    def plus(self, other: Self) -> Value:
        raise NotImplementedError

    def shifted(self, constant: Value) -> Value:
        raise NotImplementedError

    def times(self, other: Self) -> Value:
        raise NotImplementedError

    def scaled(self, constant: Value) -> Value:
        raise NotImplementedError

    def reciprocal(self) -> Value:
        raise NotImplementedError

    def apply(self, name: str) -> Value:
        """A function of `operations.ANALYTIC` at this number."""
        raise NotImplementedError

    def sign(self) -> int:
        raise NotImplementedError

    def is_zero(self) -> bool:
        return self.sign() == 0

    def root(self, exponent: Value) -> Value:
        """This positive number to a constant power."""
        return apply("exp", exponent * apply("log", self))

    def floor(self) -> Value:
        raise NotImplementedError

    def is_whole(self) -> bool:
        """Whether it is known to take integer values only."""
        return False

    def parity(self) -> int:
        return whole(self) % 2

    def part(self, which: Callable[[Value], Value]) -> Value:
        """The real or the imaginary part, as `which` takes it. By default the number is real."""
        return self if which is real_part else 0

    def stopped(self) -> Value:
        """This number as a constant to every derivative."""
        return self

    def __add__(self, other: Value) -> Value:
        if not isinstance(other, Extended) or other.tag < self.tag:
            return self.shifted(other)
        return self.plus(other) if other.tag == self.tag else other.shifted(self)

    def __mul__(self, other: Value) -> Value:
        if not isinstance(other, Extended) or other.tag < self.tag:
            return self.scaled(other)
        return self.times(other) if other.tag == self.tag else other.scaled(self)

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> Value:
        return self.scaled(-1)

    def __sub__(self, other: Value) -> Value:
        return self + -other

    def __rsub__(self, other: Value) -> Value:
        return -self + other


def sign(x: Value) -> int:
    if isinstance(x, Extended):
        return x.sign()
    if x > 0:
        return 1
    if x < 0:
        return -1
    if type(x) is not arb or x.is_zero() or (x.is_finite() and x.rad() < _NARROW and guess()):
        return 0
    raise Tie


def compare(x: Value, y: Value) -> int:
    return 0 if x is y and type(x) is arb else sign(x - y)


def is_zero(x: Value) -> bool:
    return x.is_zero() if isinstance(x, Extended) else sign(x) == 0


def is_exactly_zero(x: Value) -> bool:
    """Never in doubt: False also for what merely may be zero."""
    return not isinstance(x, Extended) and bool(x == 0)


def stopped(x: Value) -> Value:
    return x.stopped() if isinstance(x, Extended) else x


def tamed(x: Value) -> Value:
    """`x`, as a ball if it is a rational that has grown too long."""
    if type(x) is int:
        return x if x.bit_length() < exact_bits() else arb(x) + 0
    return arb(x) if type(x) is fmpq and x.height_bits() > exact_bits() else x


def reciprocal(x: Value) -> Value:
    if isinstance(x, Extended):
        return x.reciprocal()
    if sign(x) == 0:
        raise Undefined
    return fmpq(1, x) if type(x) is int else 1 / x


def divide(x: Value, y: Value) -> Value:
    return x * reciprocal(y)


def floor(x: Value) -> Value:
    if type(x) is int:
        return x
    if type(x) is fmpq:
        return int(x.floor())
    if isinstance(x, Extended):
        return x.floor()
    if not abs(x) < arb(2) ** now.run.bits:
        raise Tie
    nearest = int((x.mid() + HALF).mid().floor().unique_fmpz())
    if not x.rad() < HALF / 2:
        raise Tie
    return nearest - (sign(x - nearest) < 0)


def whole(x: Value) -> int:
    """`x` as a Python integer; undefined if it is no integer."""
    if type(x) is int:
        return x
    below = floor(x)
    if not is_zero(x - below):
        raise Undefined
    if isinstance(below, Extended):
        raise Unknown("an integer that varies")
    return int(below)


def as_integer(x: Value) -> Value:
    """The same, where an integer that varies will do."""
    return x if isinstance(x, Extended) and x.is_whole() else whole(x)


def absolute(x: Value) -> Value:
    if not isinstance(x, Extended):
        return abs(x)
    return apply("sqrt", square_modulus(x)) if is_complex(x) else x * x.sign()


def maximum(x: Value, y: Value) -> Value:
    if type(x) is arb and not isinstance(y, Extended) and x.overlaps(arb(y)):
        return x.max(arb(y))
    if type(y) is arb and type(x) in RATIONAL:
        return maximum(y, x)
    return x if compare(x, y) >= 0 else y


def minimum(x: Value, y: Value) -> Value:
    return -maximum(-x, -y)


def integer_power(x: Value, k: int) -> Value:
    if k < 0:
        return integer_power(reciprocal(x), -k)
    if k == 0:
        return 1
    if type(x) in RATIONAL:
        bits = x.bit_length() if type(x) is int else x.height_bits()
        if bits <= 1:
            return x if k % 2 else x * x
        if bits * k < 4096:
            return x**k
        if bits * k < exact_bits():
            return int(fmpz(x) ** k) if type(x) is int else x**k
        x = arb(x)
    if k.bit_length() > 64:
        if type(x) is not arb or sign(x) == 0:
            raise Unknown("a power that is too large")
        return abs(x) ** arb(k) * (sign(x) if k % 2 else 1)
    # By squaring, as Arb's own power of a ball around zero is not a number.
    result = x
    for digit in bin(k)[3:]:
        result = result * result * x if digit == "1" else result * result
    return result


def _exact_root(x: Value, degree: int) -> Value:
    """The root of a positive rational if it is rational, else None."""
    x = fmpq(x)
    if degree > x.height_bits():
        return 1 if x == 1 else None
    root = fmpq(x.p.root(degree), x.q.root(degree))
    return root if root**degree == x else None


def power(x: Value, y: Value) -> Value:
    if type(y) is int or (type(y) is fmpq and y.q == 1):
        return integer_power(x, int(y))
    if is_complex(x) or is_complex(y):
        return _complex_power(as_complex(x), as_complex(y))
    side = sign(x)
    if side < 0 and isinstance(y, Extended):
        return (-1) ** y.parity() * power(-x, y)
    if side < 0:
        return integer_power(x, whole(y))
    if side == 0:
        if sign(y) < 0:
            raise Undefined
        return 1 - sign(y)
    if isinstance(y, Extended):
        return apply("exp", y * apply("log", x))
    if isinstance(x, Extended):
        return x.root(y)
    if type(x) in RATIONAL and x == 1:
        return 1
    root = _exact_root(x, int(y.q)) if type(x) in RATIONAL and type(y) is fmpq else None
    return arb(x) ** arb(y) if root is None else integer_power(root, int(y.p))


def _complex_power(x: Value, y: Value) -> Value:
    if isinstance(y, Complex) and is_exactly_zero(y.im) and type(y.re) in RATIONAL:
        if fmpq(y.re).q == 1:
            return integer_power(x, int(y.re))
        if fmpq(y.re).q == 2:
            return integer_power(apply("sqrt", x), int(2 * y.re))
    if not is_zero(x):
        return apply("exp", y * apply("log", x))
    if is_zero(y):
        return 1
    if sign(real_part(y)) <= 0:
        raise Undefined
    return 0


def logarithm(x: Value, base: Value) -> Value:
    """Exact where `x` is a small rational power of the base."""
    value = divide(apply("log", x), apply("log", base))
    if type(x) in RATIONAL and type(base) in RATIONAL and type(value) is arb:
        twelfths = (12 * value).unique_fmpz()
        if twelfths is not None:
            again = power(base, fmpq(twelfths, 12))
            if type(again) in RATIONAL and again == x:
                return fmpq(twelfths, 12)
    return value


# Where a function has a rational value at a rational point.
_EXACT = {
    **dict.fromkeys(("sin", "tan", "asin", "atan", "sinh", "tanh", "asinh", "atanh", "erf"), (0, 0)),
    **dict.fromkeys(("exp", "cos", "cosh"), (0, 1)),
    **dict.fromkeys(("log", "acos", "acosh"), (1, 0)),
}


def _is_pole_of_gamma(x: Value) -> bool:
    return sign(x) <= 0 and is_zero(x - floor(x))


_OUTSIDE: dict[str, Callable[[Value], bool]] = {
    "sqrt": lambda x: sign(x) < 0,
    "log": lambda x: sign(x) <= 0,
    "tan": lambda x: is_zero(apply("cos", x)),
    "asin": lambda x: sign(x + 1) < 0 or sign(x - 1) > 0,
    "acos": lambda x: sign(x + 1) < 0 or sign(x - 1) > 0,
    "acosh": lambda x: sign(x - 1) < 0,
    "atanh": lambda x: sign(x + 1) <= 0 or sign(x - 1) >= 0,
    "gamma": _is_pole_of_gamma,
}
_OUTSIDE_COMPLEX: dict[str, Callable[["Complex"], bool]] = {
    "log": is_zero,
    "tan": _OUTSIDE["tan"],
    "tanh": lambda z: is_zero(apply("cosh", z)),
    "atan": lambda z: is_zero(z * z + 1),
    "atanh": lambda z: is_zero(z * z - 1),
    "gamma": lambda z: is_zero(z.im) and _is_pole_of_gamma(z.re),
}


def check_domain(name: str, x: Value) -> None:
    if name in _OUTSIDE and _OUTSIDE[name](x):
        raise Undefined


def apply(name: str, x: Value) -> Value:
    """A function of `operations.ANALYTIC`, or `polygamma0`, `polygamma1`..., which the derivatives of `gamma` need."""
    if isinstance(x, Extended):
        return x.apply(name)
    check_domain(name, x)
    if name == "sqrt":
        root = 0 if sign(x) == 0 else None if type(x) is arb else _exact_root(x, 2)
        return arb(x).sqrt() if root is None else root
    if name in _EXACT and x == _EXACT[name][0]:
        return _EXACT[name][1]
    if name == "gamma" and type(x) is not arb and fmpq(x).q == 1:
        return factorial(int(x) - 1)
    if name.startswith("polygamma"):
        return of_ball(name, acb(x)).real
    if now.run.lenient and name in ("asin", "acos", "acosh") and type(x) is arb and sign(abs(x) - 1) == 0:
        return apply(name, sign(x))
    return getattr(arb(x), name)()


def of_ball(name: str, z: acb) -> acb:
    if name.startswith("polygamma"):
        return z.polygamma(int(name.removeprefix("polygamma")))
    return getattr(z, name)()


def factorial(n: Value) -> Value:
    if sign(n) < 0:
        raise Undefined
    if type(n) is int and n * n.bit_length() < exact_bits():
        return int(fmpz.fac_ui(n))
    return apply("gamma", n + 1) if isinstance(n, Extended) else (arb(n) + 1).gamma()


def binomial(x: Value, k: Value) -> Value:
    if isinstance(k, Extended) and k.is_whole() and sign(k) > 0 and sign(x - k) >= 0:
        return divide(apply("gamma", x + 1), factorial(k) * apply("gamma", x - k + 1))
    k = whole(k)
    if k < 0:
        return 0
    if type(x) is int and x >= 0 and min(k, x - k) * x.bit_length() < exact_bits() // 16:
        return math.comb(x, k)
    spend(k)
    result: Value = 1
    for j in range(k):
        result = tamed(result * (x - j) * fmpq(1, j + 1))
    return int(result) if type(x) is int and type(result) is fmpq else result


def modulo(a: Value, b: Value) -> int:
    if whole(b) == 0:
        raise Undefined
    return whole(a) % abs(whole(b))


class Complex(Extended):
    """A complex number by its parts, so that Gaussian rationals stay exact."""

    __slots__ = ("im", "re")

    def __init__(self, re: Value, im: Value) -> None:
        self.tag, self.re, self.im = -1, tamed(re), tamed(im)

    def plus(self, other: "Complex") -> "Complex":
        return Complex(self.re + other.re, self.im + other.im)

    def shifted(self, constant: Value) -> "Complex":
        return Complex(self.re + constant, self.im)

    def times(self, other: "Complex") -> "Complex":
        return Complex(self.re * other.re - self.im * other.im, self.re * other.im + self.im * other.re)

    def scaled(self, constant: Value) -> "Complex":
        return Complex(self.re * constant, self.im * constant)

    def reciprocal(self) -> "Complex":
        return Complex(self.re, -self.im).scaled(reciprocal(square_modulus(self)))

    def sign(self) -> int:
        raise Unknown("complex numbers have no order")

    def floor(self) -> Value:
        return self.sign()

    def is_zero(self) -> bool:
        return every(is_zero, (self.re, self.im))

    def part(self, which: Callable[[Value], Value]) -> Value:
        return which(self)

    def apply(self, name: str) -> "Complex":
        if name == "exp":
            return Complex(apply("cos", self.im), apply("sin", self.im)).scaled(apply("exp", self.re))
        if isinstance(self.re, Extended) or isinstance(self.im, Extended):
            raise Unknown("a function of a complex number that varies")
        if name in _OUTSIDE_COMPLEX and _OUTSIDE_COMPLEX[name](self):
            raise Undefined
        if is_exactly_zero(self.im) and type(self.re) in RATIONAL:
            if name not in _OUTSIDE or not _OUTSIDE[name](self.re):
                return Complex(apply(name, self.re), 0)
            if name == "sqrt":
                return Complex(0, apply(name, -self.re))
        z = of_ball(name, acb(arb(self.re), arb(self.im)))
        return Complex(z.real, z.imag)


def is_complex(x: Value) -> bool:
    while isinstance(x, Extended) and not isinstance(x, Complex):
        x = getattr(x, "value", None)
    return isinstance(x, Complex)


def as_complex(x: Value) -> Value:
    return x if is_complex(x) else x + Complex(0, 0)


def real_part(x: Value) -> Value:
    return x.re if isinstance(x, Complex) else x.part(real_part) if isinstance(x, Extended) else x


def imaginary_part(x: Value) -> Value:
    return x.im if isinstance(x, Complex) else x.part(imaginary_part) if isinstance(x, Extended) else 0


def square_modulus(x: Value) -> Value:
    re, im = real_part(x), imaginary_part(x)
    return re * re + im * im
