"""How Python and NumPy spell each operation."""

TERNARY, OR, AND, NOT, COMPARISON, SUM, PRODUCT, SIGNED, POWER, ATOM = range(10)

Text = tuple[str, int]  # with how tightly it binds

_RELATIONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">=", "iff": "=="}

# The symbol, its level, and the levels that its first operand and the others need.
INFIX = {
    **{op: (f" {symbol} ", COMPARISON, SUM, SUM) for op, symbol in _RELATIONS.items()},
    "or": (" or ", OR, AND, AND),
    "and": (" and ", AND, NOT, NOT),
    "add": (" + ", SUM, SUM, PRODUCT),
    "sub": (" - ", SUM, SUM, PRODUCT),
    "mul": (" * ", PRODUCT, PRODUCT, SIGNED),
    "div": (" / ", PRODUCT, PRODUCT, SIGNED),
    "matmul": (" @ ", PRODUCT, PRODUCT, SIGNED),
    "pow": (" ** ", POWER, ATOM, SIGNED),
}

_SAME = "sqrt exp log sin cos tan sinh cosh tanh sign floor ceil conj mean cumsum cumprod tril eye diag"

# `{atom}` is the first argument, in brackets if it needs them.
CALLS = {
    **{name: f"np.{name}({{}})" for name in _SAME.split()},
    **{name: f"np.arc{name[1:]}({{}})" for name in ("asin", "acos", "atan", "asinh", "acosh", "atanh")},
    **{name: f"np.linalg.{name}({{}})" for name in ("inv", "det", "norm")},
    **{name: f"scipy.special.{name}({{}})" for name in ("erf", "gamma")},
    **dict.fromkeys(("logsumexp", "logsumexp_rows"), "logsumexp({})"),
    "pi": "np.pi",
    "e": "np.e",
    "imaginary": "1j",
    "true": "True",
    "false": "False",
    "implies": "(not {atom} or ({1}))",
    "abs": "abs({})",
    "re": "np.real({})",
    "im": "np.imag({})",
    "min": "np.minimum({}, {})",
    "max": "np.maximum({}, {})",
    "clip": "np.clip({}, {}, {})",
    "relu": "np.maximum({}, 0)",
    "sigmoid": "sigmoid({})",
    "softplus": "np.logaddexp(0, {})",
    "log_base": "(np.log({}) / np.log({}))",
    "integer": "round({})",
    "factorial": "math.factorial({})",
    "binomial": "scipy.special.binom({}, {})",
    "mod": "({atom} % abs({1}))",
    "gcd": "math.gcd({}, {})",
    "transpose": "{atom}.T",
    "tr": "np.trace({})",
    "kron": "np.kron({}, {})",
    "vec": 'np.ravel({}, order="F")',
    "expm": "scipy.linalg.expm({})",
    "sqrtm": "sqrtm({})",
    "matpow": "np.linalg.matrix_power({}, {})",
    "rank": "np.linalg.matrix_rank({})",
    "spectral": "np.linalg.norm({}, 2)",
    "dot": "np.vdot({}, {})",
    "total": "np.sum({})",
    "greatest": "np.max({})",
    "least": "np.min({})",
    "norm_1": "np.sum(abs({}))",
    "norm_inf": "np.max(abs({}))",
}

HELPERS = {
    "sigmoid": """def sigmoid(x):
    return np.exp(-np.logaddexp(0, -x))""",
    "logsumexp": """def logsumexp(x):
    return np.logaddexp.reduce(x, axis=-1)""",
    "log_softmax": """def log_softmax(x):
    return x - np.logaddexp.reduce(x, axis=-1, keepdims=True)""",
    "softmax": """def softmax(x, mask=1):
    x = np.where(mask != 0, x, -np.inf)
    weights = np.exp(x - np.max(x, axis=-1, keepdims=True))
    return weights / np.sum(weights, axis=-1, keepdims=True)""",
    "sqrtm": """def sqrtm(P):
    values, vectors = np.linalg.eigh(P)
    return vectors * np.sqrt(np.maximum(values, 0)) @ vectors.T""",
}

# What the text must hold for each line to be needed.
IMPORTS = {
    "math.": "import math",
    "@cache": "from functools import cache",
    "reduce(": "from functools import reduce",
    "np.": "import numpy as np",
    "scipy.linalg": "import scipy.linalg",
    "scipy.special": "import scipy.special",
}
