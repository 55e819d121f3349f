"""What an operator means for the types of its operands, and what to write instead where it has no one meaning.

Every function here takes and gives expressions in which a 1×1 array is already a scalar (`settled`).
"""

from collections.abc import Callable

from formal.language.build import build, convert, entry, join, rebuild, zero_like
from formal.language.substitution import substitute_type
from formal.language.tree import IMAGINARY, INF, MINUS_INF, ONE, ZERO, Expr, Type, num
from formal.runtime.errors import InputError

RELATIONS = {"=": "eq", "!=": "ne", "<": "lt", "<=": "le", ">": "gt", ">=": "ge"}
ARITHMETIC = {"+": "add", "-": "sub", "*": "mul", "/": "div", "^": "pow"}


def brief(e: Expr) -> str:
    text = str(e)
    return text if len(text) <= 40 else text[:37] + "..."


def _operand(e: Expr) -> str:
    return brief(e) if " " not in brief(e) or e.op == "apply" else f"({brief(e)})"


def need(e: Expr, test: bool, what: str, remedy: str = "") -> Expr:
    if not test:
        raise InputError(f"`{brief(e)}` is of type {e.type}, where {what} is needed", remedy or f"Write {what} here.")
    return e


def number(e: Expr) -> Expr:
    return need(e, e.type.is_number, "a number")


def real(e: Expr) -> Expr:
    remedy = "Use `abs`, `re` or `im` to get a real number." if e.type.kind == "complex" else ""
    return need(e, e.type.is_real, "a real number", remedy)


def formula(e: Expr) -> Expr:
    return need(e, e.type.kind == "bool", "a statement", "Compare it with something, as in `a = b`.")


def settled(e: Expr) -> Expr:
    return entry(e) if e.type.sizes == (ONE, ONE) else e


def as_array(e: Expr) -> Expr:
    if e.type.is_array:
        return e
    if e.op == "entry" and e.args[0].type.sizes == (ONE, ONE) and e.args[1:] == (ONE, ONE):
        return e.args[0]
    return build("table", need(e, e.type.is_real, "a vector or matrix with real entries"), data=(1, 1))


def vector(e: Expr) -> Expr:
    return need(e := as_array(e), e.type.is_vector, "a vector")


def square(e: Expr) -> Expr:
    return need(e := as_array(e), e.type.is_square, "a square matrix")


def as_identity(e: Expr, n: Expr) -> Expr:
    """`e` with an identity of size `n` for `I`, if it is a real multiple of `I`; else `e` itself."""
    if e is IMAGINARY:
        return build("eye", n)
    if e.type.kind != "complex" or e.op not in ("neg", "add", "sub", "mul", "div"):
        return e
    args = [as_identity(arg, n) for arg in e.args]
    kinds = tuple("array" if arg.type.is_array else "real" if arg.type.is_real else "" for arg in args)
    allowed = {"mul": [("array", "real"), ("real", "array")], "div": [("array", "real")]}
    return rebuild(e, args) if kinds in allowed.get(e.op, [("array",), ("array", "array")]) else e


def fit(e: Expr, type: Type) -> Expr:
    """`e` as an argument of this type. Refinements, and being an integer, are left to definedness."""
    if type.is_array:
        e = as_identity(e, type.sizes[0]) if type.is_square else e
        e = zero_like(type) if e is ZERO else as_array(e) if type.sizes == (ONE, ONE) else e
    need(e, _fits(e.type, type), f"a value of type {type}")
    return convert(e, type)


def _fits(given: Type, wanted: Type) -> bool:
    if wanted.is_number:
        return given.is_real or given.kind == wanted.kind
    if given.kind == wanted.kind == "set":
        narrower = given.parts[0].kind == "real" and wanted.parts[0].kind == "int"
        return given.parts[0].kind == "nothing" or (_alike(given.parts[0], wanted.parts[0]) and not narrower)
    if given.kind == wanted.kind == "function":
        return len(given.parts) == len(wanted.parts) and all(map(_alike, given.parts, wanted.parts))
    return given.base == wanted.base


def _alike(given: Type, wanted: Type) -> bool:
    return _fits(given, wanted) and (given.kind == "complex") == (wanted.kind == "complex")


def common(left: Expr, right: Expr) -> tuple[Expr, Expr]:
    """Two expressions that must be of one type, such as the sides of `=`."""
    if left.type.is_array != right.type.is_array:
        shape = (left if left.type.is_array else right).type
        left, right = (zero_like(shape) if side is ZERO else side for side in (left, right))
        if shape.is_square:
            left, right = (as_identity(side, shape.sizes[0]) for side in (left, right))
    if left.type.kind == right.type.kind == "function":
        return left, fit(right, left.type)
    try:
        type = join(left.type, right.type)
    except InputError:
        flipped = left.type.is_array and left.type.sizes == right.type.sizes[::-1]
        remedy = f"Did you mean `{_operand(right)}.T`?" if flipped else "Both must have one type and one shape."
        cause = f"`{brief(left)}` is of type {left.type.base}, but `{brief(right)}` is of type {right.type.base}"
        raise InputError(cause, remedy) from None
    return (convert(left, type), convert(right, type)) if type.kind == "set" else (left, right)


def negative(e: Expr) -> Expr:
    if e.op == "inf":
        return MINUS_INF if e is INF else INF
    if e.op == "num" and e.data > 0:
        return num(-e.data)
    return build("neg", e if e.type.is_array else number(e))


def add(sign: str, left: Expr, right: Expr) -> Expr:
    if left.type.is_array != right.type.is_array:
        whole, scalar = (left, right) if left.type.is_array else (right, left)
        if not (whole.type.is_square and as_identity(scalar, whole.rows).type.is_array):
            remedy = f"For every entry write `.{sign}`"
            remedy += f"; for the diagonal, `{_operand(scalar)} * eye({whole.rows})`." if whole.type.is_square else "."
            raise InputError(f"the scalar `{brief(scalar)}` meets `{brief(whole)}`, of type {whole.type.base}", remedy)
    left, right = common(left, right)
    return build(ARITHMETIC[sign], left if left.type.is_array else number(left), right)


def multiply(left: Expr, right: Expr) -> Expr:
    if left.type.is_array and not right.type.is_array:
        right = as_identity(right, left.columns)
    elif right.type.is_array and not left.type.is_array:
        left = as_identity(left, right.rows)
    if not (left.type.is_array or right.type.is_array):
        return build("mul", number(left), number(right))
    if not (left.type.is_array and right.type.is_array):
        return build("mul", *(side if side.type.is_array else real(side) for side in (left, right)))
    if left.columns is right.rows:
        return settled(build("matmul", left, right))
    a, b = _operand(left), _operand(right)
    guesses = {
        f"`{a} * {b}.T`": left.columns is right.columns,
        f"`{a}.T * {b}`": left.rows is right.rows,
        f"`{b} * {a}`": left.rows is right.columns,
        f"`{a} .* {b}`": left.type.sizes == right.type.sizes,
    }
    fitting = " or ".join(guess for guess, fits in guesses.items() if fits)
    cause = f"`{a} * {b}`: {left.columns} column{'s' * (left.columns is not ONE)} against {right.rows} rows"
    raise InputError(cause, f"Did you mean {fitting}?" if fitting else "Check the sizes in their declarations.")


def divide(left: Expr, right: Expr) -> Expr:
    need(right, right.type.is_number, "a number", "Multiply by `inv(B)`, or divide entry by entry with `./`.")
    if left.type.is_array:
        return build("div", left, real(right))
    if left.op == right.op == "num" and right.type.kind == "int" and right.data > 1:
        # A fraction in lowest terms is one literal, so that every number prints and reads back as itself.
        quotient = left.data / right.data
        if (quotient.numerator, quotient.denominator) == (left.data, right.data):
            return num(quotient)
    return build("div", number(left), right)


def power(base: Expr, exponent: Expr) -> Expr:
    if not base.type.is_array:
        return build("pow", number(base), number(exponent))
    need(base, base.type.is_square, "a square matrix", "For each entry write `.^`; for a squared length, `norm(x)^2`.")
    need(
        exponent,
        exponent.type.kind == "int",
        "an integer",
        "Write `sqrtm(A)` for the root, or `A .^ p` for each entry.",
    )
    return build("matpow", base, exponent)


def transpose(e: Expr) -> Expr:
    return e if e.type.is_number else as_array(e).T


def entrywise(op: str, *args: Expr, scalar: Callable[..., Expr] | None = None) -> Expr:
    """The operation on numbers `op`, over the entries of whichever arguments are arrays."""
    arrays = [arg for arg in args if arg.type.is_array]
    if not arrays:
        return scalar(*args) if scalar else build(op, *map(number, args))
    for arg in args[op == "apply" :]:
        common(arrays[0], arg) if arg.type.is_array else real(arg)
    return build("map", *args, data=op)


def _literal(e: Expr) -> bool:
    if e.op in ("neg", "table"):
        return all(map(_literal, e.args)) and (e.op == "table" or not e.type.is_array)
    return e.op == "decimal" or (e.op == "num" and e.type.kind == "int")


def compare(relation: str, left: Expr, right: Expr) -> Expr:
    if relation == "~=":
        if not _literal(right):
            raise InputError("the right side of `~=` must be a number as printed", "Write, for instance, `x ~= 0.293`.")
        return build("approx", *common(left if left.type.is_array else real(left), right))
    if relation == "in":
        need(right, right.type.kind == "set", "a set", "For a range write `a <= i <= b`.")
        single, right = common(build("set", left), right)
        return build("in", single.args[0], right)
    if relation == "subset":
        return build("subset", *common(need(left, left.type.kind == "set", "a set"), right))
    op = RELATIONS[relation]
    if op in ("eq", "ne"):
        need(left, left.type.kind != "law", "a value", "Compare their densities with `pdf`.")
        return build(op, *common(left, right))
    if not (left.type.is_array or right.type.is_array):
        return build(op, real(left), real(right))
    whole, other = (left, right) if left.type.is_array else (right, left)
    if whole.type.is_vector and other.type.is_real and other.op not in ("inf", "limit"):
        return build("each", left, right, data=op)
    if whole.type.is_vector:
        raise InputError(f"`{relation}` compares a vector only with a number", f"Write `x - y {relation} 0`.")
    remedy = f"For the Loewner order write `is_spd(A)` or `is_psd(A - B)`; for every entry, `vec(A) {relation} 0`."
    raise InputError(f"`{relation}` has two readings for the matrix `{brief(whole)}`", remedy)


def infix(symbol: str, left: Expr, right: Expr) -> Expr:
    if symbol in ("=>", "<=>"):
        return build("implies" if symbol == "=>" else "iff", formula(left), formula(right))
    if symbol in "+-":
        return add(symbol, left, right)
    if symbol == "⊗":
        return settled(build("kron", as_array(left), as_array(right)))
    if symbol[0] == ".":
        return entrywise(ARITHMETIC[symbol[1]], left, right, scalar=lambda a, b: infix(symbol[1], a, b))
    return {"*": multiply, "×": multiply, "/": divide, "^": power}[symbol](left, right)


def call(function: Expr, args: list[Expr]) -> Expr:
    remedy = "For an entry write `x[i]`." if function.type.is_array else "For a product write `*`."
    types = need(function, function.type.kind == "function", "a function", remedy).type.parts[:-1]
    if len(args) != len(types):
        cause = f"`{brief(function)}` takes {len(types)} argument{'s' * (len(types) > 1)}, not {len(args)}"
        raise InputError(cause, f"Its type is {function.type}.")
    inner = function
    while inner.op == "def":
        inner = inner.body
    values: dict[Expr, Expr] = {}
    fitted = []
    for k, (arg, type) in enumerate(zip(args, types, strict=True)):
        fitted.append(fit(arg, substitute_type(type, values)))
        if inner.op == "fun":
            values[inner.bound[k]] = fitted[-1]
    return settled(build("apply", function, *fitted))


def literal(rows: list[list[Expr]]) -> Expr:
    """A matrix given by rows of numbers or of blocks."""
    if not any(cell.type.is_array for row in rows for cell in row):
        if len({len(row) for row in rows}) > 1:
            raise InputError("the rows have different lengths", "Give every row as many entries.")
        return settled(build("table", *(real(cell) for row in rows for cell in row), data=(len(rows), len(rows[0]))))
    strips = [[_block(rows, i, j) for j in range(len(row))] for i, row in enumerate(rows)]
    try:
        joined = [build("beside", *strip) if len(strip) > 1 else strip[0] for strip in strips]
        return build("above", *joined) if len(joined) > 1 else joined[0]
    except InputError as error:
        raise InputError(error.cause, "Write blocks with their sizes, such as `zeros(m, n)` and `eye(n)`.") from None


def _block(rows: list[list[Expr]], i: int, j: int) -> Expr:
    """A block; `0` and `I` take their size from the blocks in their row and column."""
    cell = rows[i][j]
    height = next((other.rows for other in rows[i] if other.type.is_array), None)
    grid = [row for row in rows if len(row) == len(rows[i])]
    width = next((row[j].columns for row in grid if row[j].type.is_array), None)
    if cell is ZERO and height and width:
        return build("zeros", height, width)
    side = height or width
    return as_array(as_identity(cell, side) if side else cell)


def subscript(e: Expr, indices: list[tuple[Expr, ...]]) -> Expr:
    """Each index is `(i,)`, a range `(a, b)`, or `()` for all."""
    need(e, e.type.is_array or e.type.is_real, "a vector or matrix", "For a member of a family write `c(i)`.")
    a = as_array(e)
    if any(index and index[0].value is not None and index[0].data < 1 for index in indices):
        raise InputError("entries are counted from 1", "The first is `x[1]` and the last of a vector(n) is `x[n]`.")
    if len(indices) == 1 and ONE in a.type.sizes:
        indices = [*indices, (ONE,)] if a.type.is_vector else [(ONE,), *indices]
    if len(indices) != 2:
        raise InputError(f"`{brief(a)}` takes two indices", "Write `A[i, j]` for an entry, or `A[i, :]` for a row.")
    if all(len(index) == 1 for index in indices):
        return entry(a, real(indices[0][0]), real(indices[1][0]))
    ends = [(index[0], index[-1]) if index else (ONE, n) for index, n in zip(indices, a.type.sizes, strict=True)]
    return settled(build("slice", a, *map(real, (*ends[0], *ends[1]))))
