"""How fast an expression can grow, from its form."""

from functools import lru_cache

from formal.language.definedness import evident_sign
from formal.language.tree import Expr

_BOUNDED = ("sin", "cos", "tanh", "erf", "atan", "sign")
_AT_MOST_LINEAR = ("neg", "abs", "add", "sub", "min", "max", "floor", "ceil", "asinh")


def _is_linear(e: Expr, x: Expr) -> bool:
    """Whether |e| <= a + b |x|."""
    if x not in e.free or e is x or e.op in _BOUNDED:
        return e.type.is_real
    if e.op in ("mul", "div"):
        left, right = e.args
        return (
            _is_linear(left, x)
            if x not in right.free
            else e.op == "mul" and x not in left.free and _is_linear(right, x)
        )
    return e.op in _AT_MOST_LINEAR and all(_is_linear(arg, x) for arg in e.args)


def _stays_away(e: Expr, x: Expr) -> bool:
    """Whether e > 0 and 1 / e grows slowly."""
    if x not in e.free:
        return evident_sign(e) == 1
    if e.op == "add":
        return all(evident_sign(arg) is not None for arg in e.args) and any(_stays_away(arg, x) for arg in e.args)
    if e.op in ("mul", "sqrt") or (e.op == "pow" and e.args[1].op == "num" and e.args[1].data > 0):
        return all(_stays_away(arg, x) for arg in e.args)
    if e.op == "div":
        return _stays_away(e.args[0], x) and evident_sign(e.args[1]) == 1 and grows_slowly(e.args[1], x)
    return e.type.is_real and (e.op == "cosh" or (e.op == "exp" and _is_linear(e.body, x)))


@lru_cache(maxsize=4096)
def grows_slowly(e: Expr, x: Expr) -> bool:
    """Whether |e| <= a exp(b |x|) for the real x, locally uniformly in the other variables, wherever `e` is defined."""
    if x not in e.free or e is x or e.op in _BOUNDED:
        return e.type.is_real
    if e.op in (*_AT_MOST_LINEAR, "mul", "sqrt", "if"):
        return all(grows_slowly(arg, x) for arg in e.args[e.op == "if" :])
    if e.op in ("exp", "sinh", "cosh"):
        return _is_linear(e.body, x) or (e.op == "exp" and e.body.op == "neg" and evident_sign(e.body.body) is not None)
    if e.op == "div":
        return grows_slowly(e.args[0], x) and (x not in e.args[1].free or _stays_away(e.args[1], x))
    if e.op == "pow" and e.args[1].op == "num":
        return grows_slowly(e.args[0], x) if e.args[1].data >= 0 else _stays_away(e.args[0], x)
    return e.op == "log" and grows_slowly(e.body, x) and _stays_away(e.body, x)
