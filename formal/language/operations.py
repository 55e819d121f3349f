"""Every operation of the tree. A comment gives `args`; `[x]` marks `bound`, and `<d>` marks `data`.

The evaluator and the printers know all operations. Provers see only CORE, through `lowering.lower`.
"""


def _ops(names: str) -> frozenset[str]:
    return frozenset(names.split())


# One argument, real or complex.
ANALYTIC = _ops("sqrt exp log sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh erf gamma")

NUMBERS = (
    _ops("num var pi e imaginary")  # num<Fraction>, var<name>
    | _ops("inf")  # inf<1 or -1>: in CORE, only as a bound or as the target of a limit
    | _ops("add sub neg")  # on numbers, or on arrays of one shape
    | _ops("mul div pow")  # in CORE, on numbers alone
    | ANALYTIC
    | _ops("abs sign floor ceil re im conj factorial")  # factorial needs a natural number
    | _ops("min max binomial mod gcd")  # two arguments
    | _ops("integer")  # (x): x as an int, undefined unless it is one; `build` inserts it, and it is not printed
    | _ops("complex")  # (x): the real x as a complex number, so that principal branches apply
)

LOGIC = (
    _ops("true false not and or implies iff")  # and, or: any number of arguments, read left to right
    | _ops("eq lt le")  # eq on any type but functions and laws
    | _ops("if")  # (condition, then, else), of any type
    | _ops("forall exists")  # [x](body): x ranges over its type, refinement included
    | _ops("is_psd is_spd")
    | _ops("defined")  # (term): whether the term is defined; always defined itself
    | _ops("given")  # <True if that is all>(condition, value): needs the condition; in CORE, only inside `defined`
)

FUNCTIONS = (
    _ops("apply")  # (function, arguments...): in CORE the function is a variable or `rec`
    | _ops("fun")  # [parameters...](body)
    | _ops("rec")  # <k>[f0, f1...](fun0, fun1...): the k-th of the functions that the `fun`s define together
)

ARRAYS = (
    _ops("scale")  # (number, array)
    | _ops("matmul transpose inv det tr kron vec diag expm sqrtm rank")
    | _ops("matpow")  # (array, integer)
    | _ops("norm spectral")  # Euclidean or Frobenius; largest singular value
    | _ops("eye zeros ones")  # eye(n); zeros, ones(rows, columns)
    | _ops("entry")  # (array, i, j), from 1; x[i] is entry(x, i, 1)
    | _ops("array")  # [i, j](rows, columns, body), from 1
    | _ops("table")  # <(rows, columns)>(numbers by rows...)
    | _ops("beside above")  # (arrays...): blocks
)

SETS_AND_DATA = (
    _ops("set in subset union inter minus card")  # set(elements...)
    | _ops("construct")  # <constructor>(fields...)
    | _ops("select")  # <(constructor, position)>(value)
    | _ops("is")  # <constructor>(value)
)

# The bound variable of a range is an `int`, without refinement. Sums and products may be of arrays.
FINITE = (
    _ops("sum prod max_over min_over")  # [i](low, high, body)
    | _ops("sum_in prod_in sum_subsets prod_subsets")  # [x](set, body)
)

# The bound variable has no refinement, and the derivative is taken at `point`. Entries count as independent.
DERIVATIVES = (
    _ops("diff")  # [x](point, order, body): x is a number; the body is a number or an array
    | _ops("grad jacobian")  # [X](point, body)
)

LIMITS = (
    _ops("series infinite_prod")  # [k](low, high, body): at least one bound is infinite
    | _ops("integral")  # [x](low, high, body)
    | _ops("space_integral")  # [x](body): over all of vector(n)
    | _ops("limit")  # <side: 1 from above, -1 from below, 0>[x](target, body); x is an int for a sequence
    | _ops("escape")  # like `limit`: 1 if it is inf, -1 if -inf, 0 if finite. In CORE, `limit` itself must be finite
)

CHANCE = (
    _ops("normal categorical bernoulli uniform iid")  # laws, with the arguments of the claim language
    | _ops("expect")  # [x](law, body); for iid, x is a function of type int -> outcome
    | _ops("sg")
)

# What `definedness` cannot spell out, and leaves as `defined(term)`; so too for applying a `rec`.
OPAQUE = DERIVATIVES | LIMITS | _ops("expect")

CORE = NUMBERS | LOGIC | FUNCTIONS | ARRAYS | SETS_AND_DATA | FINITE | DERIVATIVES | LIMITS | CHANCE

# `lowering` defines these by CORE. Outside CORE, `mul` and `div` also take an array and a number, `eq` takes functions,
# and a `limit` that is itself a side of a comparison may be infinite, as may the other side.
DERIVED = (
    _ops("def")  # <name>(body): an abbreviation; the body of one with parameters is a `fun`
    | _ops("decimal")  # <text>: a number as it was written
    | _ops("ne gt ge divides")
    | _ops("approx")  # (value, literal): the literal is a signed `num` or `decimal`, or a `table` of them
    | _ops("each")  # <relation>(left, right): one side is a vector, and every entry is compared
    | _ops("log_base")  # (x, base)
    | _ops("sigmoid softplus relu clip dot")
    | _ops("map")  # <op>(arguments...): an operation on numbers, entry by entry; for <apply>, the function comes first
    | _ops("vector_of")  # [i](low, high, body)
    | _ops("matrix_of")  # [i, j](low i, high i, low j, high j, body)
    | _ops("slice")  # (array, first row, last row, first column, last column)
    | _ops("total mean greatest least norm_1 norm_inf cumsum cumprod tril")
    | _ops("softmax logsumexp")  # of a vector; softmax may have a mask as its second argument
    | _ops("softmax_rows logsumexp_rows")
    | _ops("hessian")  # [x](point, body)
    | _ops("variance")  # [x](law, body)
    | _ops("pdf kl entropy")
    # Of a function f on the reals or on vector(n). Each stands for its defining formula: see `lowering.expand`.
    | _ops("convex continuous strongly_convex lipschitz_gradient minimises")  # (f), (f), (f, mu), (f, L), (x, f)
)
