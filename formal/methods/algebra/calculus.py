"""Matrix calculus: take the differential in a direction H, then read the derivative off its normal form."""

from contextlib import suppress

from formal.kernel.evidence import ClosedForm, Prove
from formal.kernel.goal import Goal
from formal.language.build import all_of, array, between, build, entry, eq, ite, multiply_all, ne, rebuild, zero_like
from formal.language.definedness import definedness, scope
from formal.language.substitution import instantiate, rename, substitute
from formal.language.tree import INT, ONE, ZERO, Expr, fresh, subterms
from formal.methods.algebra.setting import WHOLE, algebra_for, bounded
from formal.methods.argument import Argument
from formal.symbolic.algebra.entries import Entries
from formal.symbolic.algebra.forms import ZERO_FORM, Form, Stuck, collect
from formal.symbolic.algebra.letters import Matrix, transposed
from formal.symbolic.algebra.merging import summand
from formal.symbolic.algebra.shortening import shortened
from formal.symbolic.algebra.spelling import spell
from formal.symbolic.algebra.words import Words
from formal.symbolic.derivative import NoDerivative
from formal.symbolic.differential import differential

_HIGHEST_ORDER = 12


def dual(words: Words, form: Form, h: Expr) -> Matrix:
    """The G with form = tr(G.T * h), for a form that is linear in the variable `h`. Raises `Stuck`."""
    result, letter = Matrix(h.type.sizes, {}), words.letter("other", h)
    for monomial, c in collect(form, h).items():
        atom = Form({monomial: 1}).single
        if atom and atom.kind == "sum":
            i, high = fresh("i", INT), atom.data.ranges[0][1]
            with words.within(between(1, i, high)):
                inner = dual(words, summand(words, atom, i, high) or Form.of(atom), h).spelt()
            result += words.matrix(build("sum", 1, high, inner, bound=(i,))).scaled(c)
            continue
        if atom and atom.expr.op in ("sum_in", "sum_subsets"):
            whole = rename(atom.expr)
            inner = dual(words, words.normal(whole.body), h).spelt()
            result += words.matrix(rebuild(whole, (whole.args[0], inner))).scaled(c)
            continue
        holding = [it for it in atom.data if h in it.expr.free] if atom and atom.kind == "trace" else []
        if atom and len(holding) == 1 and holding[0].kind == "sum":
            whole = rename(holding[0].expr)
            factors = (whole.body if it is holding[0] else it.expr for it in atom.data)
            with words.within(scope(whole), guarded=True):
                inner = dual(words, words.normal(build("tr", multiply_all(factors))), h).spelt()
            result += words.matrix(rebuild(whole, (*whole.args[:-1], inner))).scaled(c)
            continue
        if not atom or holding not in ([letter], [letter.T]):
            raise Stuck
        word = atom.data if letter.T in atom.data else transposed(atom.data)
        place = word.index(letter.T)
        result += words.of_terms(h.type.sizes, {word[place + 1 :] + word[:place]: c})
    return result


def linear_map(words: Words, image: Expr, h: Expr) -> Expr:
    """The J with image = J * h, for a vector that is linear in the vector `h`. Raises `Stuck`."""
    result, letter = Matrix((image.rows, h.rows), {}), words.letter("other", h)
    for word, c in words.matrix(image):
        if word[-1:] == (letter,) and not c.mentions(h) and all(h not in it.expr.free for it in word[:-1]):
            result += Matrix(result.sizes, {word[:-1]: c})
        elif word and word[-1].kind == "kron" and not c.mentions(h) and all(h not in it.expr.free for it in word[:-1]):
            if sum(h in it.free for it in word[-1].data) != 1:
                raise Stuck
            factors = (linear_map(words, it, h) if h in it.free else it for it in word[-1].data)
            result += words.matrix(multiply_all((*(it.expr for it in word[:-1]), build("kron", *factors)))).scaled(c)
        elif all(h not in it.expr.free for it in word):
            result += words.times(Matrix(image.type.sizes, {word: Form.of(1)}), words.transpose(dual(words, c, h)))
        else:
            raise Stuck
    return shortened(words, result)


def by_index(argument: Argument, e: Expr) -> Expr:
    """An array by formula, with its general entry in normal form."""
    e = rename(e)
    entries = algebra_for(Entries, argument, e)
    with suppress(Stuck), entries.within(*(between(1, k, n) for k, n in zip(e.bound, e.type.sizes, strict=True))):
        return rebuild(e, (*e.args[:2], spell(entries.normal(e.body))))
    return e


def _read_off(argument: Argument, op: str, change: Expr, h: Expr) -> Expr:
    # Multiplying out what is written entry by entry would hide why its roots and quotients are defined.
    if "array" not in change.ops or not change.ops.isdisjoint(WHOLE):
        with suppress(Stuck):
            words = algebra_for(Words, argument, change)
            return (
                shortened(words, dual(words, words.normal(change), h)) if op == "grad" else linear_map(words, change, h)
            )

    def along(i: Expr, j: Expr) -> Expr:
        unit = array(
            h.rows, h.columns, lambda k, l: ite(all_of(eq(k, i), eq(l, j)) if l is not ONE else eq(k, i), 1, 0)
        )
        return substitute(change, {h: unit})

    if op == "grad":
        return array(h.rows, h.columns, along)
    return array(change.rows, h.rows, lambda i, j: entry(along(j, ONE), i))


@bounded
def derivative(term: Expr, goal: Goal, prove: Prove) -> ClosedForm | None:
    """`grad` and `jacobian`, and `diff` of what involves arrays."""
    e, argument = rename(term), Argument(goal, prove)
    (x,), point = e.bound, e.args[0]
    order = e.args[1].value if e.op == "diff" else 1
    if order is None or not 0 <= order <= _HIGHEST_ORDER or x.type.kind == "complex":
        return None
    h, change, conditions = fresh("H" if x.type.is_array and not x.type.is_vector else "h", x.type), e.body, []
    try:
        for _ in range(int(order)):
            change, condition = differential(change, x, h if x.type.is_array else ONE)
            conditions.append(condition)
    except NoDerivative:
        return None
    if order > 1 and any("defined" in condition.ops for condition in conditions):
        return None
    # The entries of x were independent while it moved; from here on, all that is known of the point may be used.
    needed = (
        definedness(point),
        definedness(instantiate(e, point)),
        *(substitute(it, {x: point}) for it in conditions),
    )
    if any(term in condition.args for condition in needed) or not all(map(argument.holds, needed)):
        return None
    change = substitute(change, {x: point})
    if e.op == "diff":
        argument.step("differentiate by the product and chain rules", eq(term, change))
        return argument.closed_form("matrix calculus", change)
    value = _read_off(argument, e.op, change, h)
    argument.step(f"by the product and chain rules, the differential in a direction {h} is", change)
    argument.step(f"collect the terms in {h}", eq(term, value))
    return argument.closed_form("matrix calculus", value)


@bounded
def limit(term: Expr, goal: Goal, prove: Prove) -> ClosedForm | None:
    """Of a quotient of smooth functions of arrays, by the first derivatives at the target that do not both vanish."""
    e, argument = rename(term), Argument(goal, prove)
    (x,), (target, body) = e.bound, e.args
    if target.op == "inf" or x.type.kind != "real" or not any(it.type.is_array for it in subterms(body)):
        return None
    if body.op == "scale" and body.args[0].op == "div":
        above, below = body.args[0].args[0] * body.body, body.args[0].args[1]
    else:
        above, below = (body.args[0], body.args[1]) if body.op == "div" else (body, ONE)
    for order in range(_HIGHEST_ORDER // 2):
        top, bottom = (substitute(it, {x: target}) for it in (above, below))
        try:
            (above, left), (below, right) = differential(above, x, ONE), differential(below, x, ONE)
        except NoDerivative:
            return None
        smooth = all_of(definedness(top), definedness(bottom), substitute(all_of(left, right), {x: target}))
        if "defined" in smooth.ops or not argument.holds(smooth):
            return None
        if argument.holds(ne(bottom, 0)):
            rule = f"by Taylor's theorem, as the derivatives below order {order} vanish" if order else "by continuity"
            argument.step(rule, eq(build("limit", *term.args, data=term.data, bound=term.bound), top / bottom))
            return argument.closed_form("matrix calculus", ZERO if e.op == "escape" else top / bottom)
        if not (argument.holds(eq(bottom, 0)) and argument.holds(eq(top, zero_like(top.type)))):
            return None
    return None


@bounded
def integral(term: Expr, goal: Goal, prove: Prove) -> ClosedForm | None:
    """Of an array over an interval: by linearity, and for expm(t * A) with an invertible A by its antiderivative."""
    e, argument = rename(term), Argument(goal, prove)
    (t,), (low, high, body) = e.bound, e.args
    if not body.type.is_array or not argument.holds(definedness(body)):
        return None
    words = algebra_for(Words, argument, e)
    result = Matrix(body.type.sizes, {})
    for word, c in words.matrix(body):
        moving = [it for it in word if t in it.expr.free]
        if not moving:
            found = prove.by_rule(rebuild(e, (low, high, spell(c))), goal) if c.mentions(t) or "inf" in e.ops else None
            if found and found.value:
                argument.include(found.proof)
            elif c.mentions(t) or "inf" in e.ops:
                return None
            result += Matrix(
                result.sizes,
                {word: words.normal(found.value) if found and found.value else c * words.normal(high - low)},
            )
            continue
        if len(moving) > 1 or moving[0].kind != "expm" or c.mentions(t) or "inf" in e.ops:
            return None
        generator, time = moving[0].data
        rate = generator.scaled(collect(time, t).get(next(iter(words.normal(t).terms)), ZERO_FORM)).spelt()
        linear = all(not m or Form({m: 1}) == words.normal(t) for m in collect(time, t))
        if not linear or t in rate.free or not argument.holds(ne(build("det", rate), 0)):
            return None
        ends = substitute(moving[0].expr, {t: high}) - substitute(moving[0].expr, {t: low})
        result += words.matrix(
            multiply_all(build("inv", rate) * ends if it is moving[0] else it.expr for it in word)
        ).scaled(c)
    value = result.spelt()
    argument.step("integrate term by term", eq(term, value))
    return argument.closed_form("matrix calculus", value)
