"""The built-in functions: what each accepts, and the node that it makes."""

from collections.abc import Callable
from functools import partial, reduce

from formal.language import operations
from formal.language.build import build
from formal.language.operators import (
    as_array,
    as_identity,
    brief,
    common,
    entrywise,
    fit,
    need,
    number,
    real,
    settled,
    square,
    transpose,
    vector,
)
from formal.language.tree import EULER, FALSE, IMAGINARY, INF, ONE, PI, REAL, TRUE, TWO, Expr
from formal.runtime.errors import InputError

CONSTANTS = {"pi": PI, "π": PI, "e": EULER, "I": IMAGINARY, "inf": INF, "∞": INF, "true": TRUE, "false": FALSE}

_ANY_NUMBER = (operations.ANALYTIC - {"erf"}) | {"abs", "re", "im", "conj"}
# The operations on numbers that act entry by entry, with their numbers of arguments.
SCALAR = {
    **dict.fromkeys(sorted(_ANY_NUMBER), 1),
    **dict.fromkeys(("erf", "sign", "floor", "ceil", "factorial", "sigmoid", "softplus", "relu"), 1),
    **dict.fromkeys(("min", "max", "mod", "gcd", "binomial", "log_base"), 2),
    "clip": 3,
}
ALIASES = {"ln": "log", "trace": "tr", "arcsin": "asin", "arccos": "acos", "arctan": "atan", "sgn": "sign"}
_OF_A_MATRIX = {"exp": "`expm(A)`", "sqrt": "`sqrtm(A)`", "log": "`log(det(A))`"}


def scalar_function(op: str, *args: Expr) -> Expr:
    check = number if op in _ANY_NUMBER or op == "log_base" else real
    return entrywise(op, *args, scalar=lambda *xs: build(op, *map(check, xs)))


def _unary(op: str) -> Callable[[Expr], Expr]:
    def function(x: Expr) -> Expr:
        if op in _OF_A_MATRIX and x.type.is_square:
            remedy = f"Write `{op}.(A)` for each entry, or {_OF_A_MATRIX[op]} for the matrix as a whole."
            raise InputError(f"`{op}` has two readings for the square matrix `{brief(x)}`", remedy)
        return scalar_function(op, x)

    return function


def _extreme(op: str, whole: str) -> Callable[..., Expr]:
    def function(x: Expr, *others: Expr) -> Expr:
        return reduce(partial(scalar_function, op), others, x) if others else build(whole, as_array(x))

    return function


def _norm(x: Expr, order: Expr | None = None) -> Expr:
    if x.type.is_number:
        return build("abs", x)
    x = as_array(x)
    if order is None or (order is TWO and ONE in x.type.sizes):
        return build("norm", x)
    if order is TWO:
        return build("spectral", x)
    if order not in (ONE, INF):
        raise InputError(f"there is no norm of order `{order}`", "Use 1, 2 or inf, or write the sum out.")
    need(x, ONE in x.type.sizes, "a vector", "For the entries of a matrix write `vec(A)`.")
    return build("norm_1" if order is ONE else "norm_inf", x)


def _softmax(scores: Expr, mask: Expr | None = None) -> Expr:
    args = [as_array(x) for x in (common(scores, mask) if mask else (scores,))]
    return build("softmax" if args[0].type.is_vector else "softmax_rows", *args)


def _normal(mean: Expr, variance: Expr) -> Expr:
    if not mean.type.is_array and variance.type.is_square:
        mean = fit(mean, build("zeros", variance.rows, 1).type)
    if not mean.type.is_array:
        return build("normal", real(mean), real(variance))
    variance = as_identity(variance, vector(mean).rows)
    fits = variance.type.sizes == (mean.rows, mean.rows)
    return build(
        "normal", mean, need(variance, fits, "a covariance matrix", f"Write `v * eye({mean.rows})` or `diag(v)`.")
    )


def law(e: Expr) -> Expr:
    return need(e, e.type.kind == "law", "a distribution", "Write one such as `Normal(0, 1)`.")


def _single_law(e: Expr) -> Expr:
    return need(e, law(e).type.parts[0].kind != "function", "the distribution of one draw")


def _pdf(distribution: Expr, x: Expr) -> Expr:
    outcome = law(distribution).type.parts[0]
    return build("pdf", distribution, fit(x, REAL if outcome.is_number else outcome))


def _kl(p: Expr, q: Expr) -> Expr:
    need(q, _single_law(p).type == law(q).type, "a distribution on the same space")
    return build("kl", p, q)


def _set(e: Expr) -> Expr:
    return need(e, e.type.kind == "set", "a set")


def _field(f: Expr, op: str) -> Expr:
    """A function on all of the reals or of a space of arrays."""
    spaces = f.type.parts if f.type.kind == "function" else ()
    fits = len(spaces) == 2 and spaces[0].kind in ("real", "array") and not spaces[0].refinement
    fits = fits and (spaces[1].is_real or (op == "continuous" and spaces[1].is_array))
    return need(f, fits, "a real function of one real, vector or matrix", "Give its name alone, as in `convex(f)`.")


def _of(op: str, *checks: Callable[[Expr], Expr]) -> tuple[Callable[..., Expr], int, int]:
    return (
        lambda *args: build(op, *(check(arg) for check, arg in zip(checks, args, strict=True))),
        len(checks),
        len(checks),
    )


def _filled(op: str) -> tuple[Callable[..., Expr], int, int]:
    return lambda m, n=ONE: build(op, real(m), real(n)), 1, 2


def _diagonal_entries(v: Expr) -> Expr:
    v = as_array(v)
    return need(v, v.type.is_vector, "a vector", "For the diagonal of a matrix write `vector(i in 1..n, A[i, i])`.")


# Each name, with the function that makes its node and the least and greatest number of arguments.
_FUNCTIONS: dict[str, tuple[Callable[..., Expr], int, int]] = {
    **{op: (partial(scalar_function, op), arity, arity) for op, arity in SCALAR.items() if op != "log_base"},
    **{op: (_unary(op), 1, 1) for op in _OF_A_MATRIX},
    "log": (lambda x, base=None: scalar_function("log_base", x, base) if base else _unary("log")(x), 1, 2),
    "min": (_extreme("min", "least"), 1, 1000),
    "max": (_extreme("max", "greatest"), 1, 1000),
    "complex": _of("complex", number),
    "divides": _of("divides", real, real),
    **{op: _of(op, square) for op in ("inv", "det", "tr", "expm", "sqrtm", "is_psd", "is_spd")},
    **{op: _of(op, as_array) for op in ("vec", "mean", "tril", "rank")},
    **{op: _of(op, vector) for op in ("cumsum", "cumprod")},
    "transpose": (transpose, 1, 1),
    "sum": _of("total", as_array),
    "dot": (lambda x, y: build("dot", *map(as_array, common(x, y))), 2, 2),
    "norm": (_norm, 1, 2),
    "eye": _of("eye", real),
    "zeros": _filled("zeros"),
    "ones": _filled("ones"),
    "diag": _of("diag", _diagonal_entries),
    "hadamard": (lambda a, b: entrywise("mul", *common(a, b)), 2, 2),
    "kron": _of("kron", as_array, as_array),
    "softmax": (_softmax, 1, 2),
    "logsumexp": (lambda x: build("logsumexp" if as_array(x).type.is_vector else "logsumexp_rows", as_array(x)), 1, 1),
    **{op: (partial(lambda op, a, b: build(op, *common(_set(a), b)), op), 2, 2) for op in ("union", "inter", "minus")},
    "card": _of("card", _set),
    "Normal": (_normal, 2, 2),
    "Categorical": _of("categorical", vector),
    "Bernoulli": _of("bernoulli", real),
    "Uniform": _of("uniform", real, real),
    "iid": _of("iid", _single_law, real),
    "pdf": (_pdf, 2, 2),
    "KL": (_kl, 2, 2),
    "entropy": _of("entropy", _single_law),
    "sg": _of("sg", lambda x: x if x.type.is_array else number(x)),
    "defined": _of("defined", lambda x: x),
    **{op: _of(op, partial(_field, op=op)) for op in ("convex", "continuous")},
    **{op: _of(op, partial(_field, op=op), real) for op in ("strongly_convex", "lipschitz_gradient")},
    "minimises": (lambda x, f: build("minimises", fit(x, _field(f, "minimises").type.parts[0]), f), 2, 2),
}
NAMES = frozenset(_FUNCTIONS) | frozenset(ALIASES)


def builtin(name: str, args: list[Expr]) -> Expr:
    function, fewest, most = _FUNCTIONS[ALIASES.get(name, name)]
    if not fewest <= len(args) <= most:
        count = f"{fewest} argument{'s' * (fewest > 1)}" if fewest == most else f"{fewest} to {most} arguments"
        remedy = (
            "For a sum over a range write `sum(i in 1..n, E)`." if name == "sum" else "Check its brackets and commas."
        )
        raise InputError(f"`{name}` takes {count}, not {len(args)}", remedy)
    return settled(function(*args))
