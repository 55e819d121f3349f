"""Definite and invertible matrices, by how they are built."""

from contextlib import suppress

from formal.kernel.evidence import Proof, Prove
from formal.kernel.goal import Goal
from formal.language.build import add_all, array_type, between, build, entry, eq, le, lt, ne, zero_like
from formal.language.definedness import every_entry, has, scope
from formal.language.substitution import canonical, instantiate, rename, substitute
from formal.language.tree import INT, Expr, fresh
from formal.methods.algebra.setting import algebra_for, ask, bounded, depth, substituted
from formal.methods.argument import Argument
from formal.symbolic.algebra.forms import ONE_FORM, ZERO_FORM, Stuck
from formal.symbolic.algebra.letters import Matrix
from formal.symbolic.algebra.spelling import spell
from formal.symbolic.algebra.words import Words


def _factors(e: Expr) -> list[Expr]:
    if e.op == "matmul":
        return _factors(e.args[0]) + _factors(e.args[1])
    if e.op == "transpose" and e.body.op in ("matmul", "transpose"):
        return [it.body if it.op == "transpose" else it.T for it in reversed(_factors(e.body))]
    return [e]


def hadamard_factors(a: Expr) -> list[Expr]:
    """The two arrays, if `a` is their product entry by entry."""

    def is_general_entry(e: Expr) -> bool:
        whole = e.op == "entry" and e.args[0].type.sizes == a.type.sizes
        return whole and e.args[1:] == a.bound and e.args[0].free.isdisjoint(a.bound)

    is_product = a.op == "array" and a.body.op == "mul" and all(map(is_general_entry, a.body.args))
    return [it.args[0] for it in a.body.args] if is_product else []


class Closure:
    """Rules for a matrix that is defined. `strict` asks for positive definite, and else semidefinite will do."""

    def __init__(self, argument: Argument) -> None:
        self.argument = argument
        self.where: tuple[Expr, ...] = ()

    def holds(self, condition: Expr) -> bool:
        return ask(self.argument, condition, *self.where)

    def _assumed(self, op: str, e: Expr) -> bool:
        facts = (*self.argument.goal.facts, *self.where)
        return any(fact.op == op and canonical(fact.body) is canonical(e) for fact in facts)

    def _sign(self, c: Expr, strict: bool) -> bool:
        return self.holds((lt if strict else le)(0, c))

    def _throughout(self, region: Expr, e: Expr, strict: bool) -> bool:
        before = self.where
        try:
            self.where = (*before, region)
            return self.definite(e, strict) if e.type.is_array else self._sign(e, strict)
        finally:
            self.where = before

    def definite(self, e: Expr, strict: bool) -> bool:
        if (
            has(e, "spd" if strict else "psd")
            or self._assumed("is_spd", e)
            or (not strict and self._assumed("is_psd", e))
        ):
            return True
        return self._built(e, strict) or (strict and self._nonzero_determinant(e) and self.definite(e, False))

    def _nonzero_determinant(self, e: Expr) -> bool:
        determinant = build("det", e)
        return any(it in self.argument.goal.facts for it in (ne(determinant, 0), lt(0, determinant)))

    def _built(self, e: Expr, strict: bool) -> bool:
        op, args = e.op, e.args
        if op in ("eye", "zeros", "ones"):
            return op == "eye" or not strict
        if op == "add":
            return all(self.definite(it, False) for it in args) and (
                not strict or any(self.definite(it, True) for it in args)
            )
        if op == "sub":
            return self._dominates(args[0], args[1], strict)
        if op == "scale":
            return self.definite(args[1], strict) and self._sign(args[0], strict)
        if op in ("transpose", "inv", "sqrtm", "matpow"):
            return (op == "sqrtm" and not strict) or self.definite(args[0], strict and op != "inv")
        if op == "kron":
            return all(it.type.is_square and self.definite(it, strict) for it in args)
        if op == "expm":
            return self.holds(eq(e.body.T, e.body))
        if op == "diag":
            i = fresh("i", INT)
            return self._throughout(between(1, i, e.rows), entry(e.body, i), strict)
        if op in ("sum", "sum_in"):
            e = rename(e)
            nonempty = le(*args[:2]) if op == "sum" else ne(args[0], build("minus", args[0], args[0]))
            return self._throughout(scope(e), e.body, strict) and (not strict or self.holds(nonempty))
        if factors := hadamard_factors(e):  # Schur's product theorem
            return all(it.type.is_square and self.definite(it, strict) for it in factors)
        return op == "matmul" and self._congruent(_factors(e), strict)

    def _dominates(self, a: Expr, b: Expr, strict: bool) -> bool:
        """Inversion reverses the order of definite matrices, and a sum of semidefinite ones is at least each."""
        if b.op == "inv" and b.body.op in ("add", "sum", "sum_in") and not self.where:
            both = self.definite(a, True) and self.definite(b.body, True)
            inverse = a.body if a.op == "inv" else build("inv", a)
            return both and self.holds(build("is_spd" if strict else "is_psd", b.body - inverse))
        if strict or a.op not in ("sum", "sum_in"):
            return False
        e = rename(a)
        indices = (k for k in self.argument.goal.variables if k.type.base == e.bound[0].type)
        places = (substitute(scope(e), {e.bound[0]: k}) for k in indices if instantiate(e, k) is b)
        return any(map(self.holds, places)) and self._throughout(scope(e), e.body, False)

    def _congruent(self, factors: list[Expr], strict: bool) -> bool:
        """B.T * C * B is as definite as C is, if B loses no direction."""
        for place, factor in enumerate(factors):
            if factor.op == "scale":
                rest = [*factors[:place], *_factors(factor.body), *factors[place + 1 :]]
                return self._sign(factor.args[0], strict) and self._congruent(rest, strict)
        if len(factors) < 2:
            return not factors or self.definite(factors[0], strict)
        first, *middle, last = factors
        if first.type.sizes != last.type.sizes[::-1]:
            return False
        mirrored = first is last.T or last is first.T or self.holds(eq(first, last.T))
        return mirrored and (not strict or self.invertible(last)) and self._congruent(middle, strict)

    def invertible(self, e: Expr) -> bool:
        if not e.type.is_square:
            return False
        if has(e, "invertible") or e.op in ("eye", "inv", "expm") or self._nonzero_determinant(e):
            return True
        if e.op in ("transpose", "neg", "matpow") and self.invertible(e.args[0]):
            return True
        if e.op in ("matmul", "kron") and all(map(self.invertible, e.args)):
            return True
        if e.op == "diag" and ask(self.argument, every_entry(e.body, lambda x: ne(x, 0)), *self.where):
            return True
        if e.op == "scale" and self.invertible(e.body) and self.holds(ne(e.args[0], 0)):
            return True
        return self.definite(e, True)


@bounded
def by_closure(goal: Goal, prove: Prove) -> Proof | None:
    argument, statement = Argument(goal, prove), goal.statement
    closure = Closure(argument)
    if statement.op in ("is_psd", "is_spd"):
        strict = statement.op == "is_spd"
        if closure.definite(statement.body, strict) or _once_expanded(argument, statement.body, strict):
            argument.step(
                "sums, positive multiples, inverses and congruences of definite matrices are definite", statement
            )
            return argument.proof("definite matrices")
        return None
    zero, determinant = statement.args[0].args[::-1] if statement.op == "not" else statement.args
    if zero.value != 0 or determinant.op != "det":
        return None
    if statement.op == "not" and closure.invertible(determinant.body):
        argument.step("it is built from invertible and positive definite matrices", statement)
    elif statement.op == "not" and _has_definite_part(argument, determinant.body):
        argument.step("its symmetric part is definite, so it sends no other vector than 0 to 0", statement)
    elif statement.op == "not" and _has_short_inverse(argument, determinant.body):
        argument.step("its square is a combination of itself and a multiple of the identity, other than 0", statement)
    elif statement.op != "not" and closure.definite(determinant.body, statement.op == "lt"):
        argument.step("it is the determinant of a definite matrix", statement)
    else:
        return None
    return argument.proof("definite matrices")


def _has_definite_part(argument: Argument, a: Expr) -> bool:
    return a.op in ("add", "sub") and not depth() and _once_expanded(argument, a + a.T, True)


def _has_short_inverse(argument: Argument, a: Expr) -> bool:
    """If a^2 = p a + q with q other than 0, then (a - p) / q inverts a."""
    if depth() or not any(fact.op == "eq" and fact.body.type.is_array for fact in argument.goal.facts):
        return False
    words = algebra_for(Words, argument, a)
    m = words.lowest(words.matrix(a))
    rest = Matrix(m.sizes, {word: c for word, c in m if word})
    if len(rest.terms) != 1:
        return False
    ((word, c),), unit = rest, Matrix(m.sizes, dict.fromkeys(rest.terms, ONE_FORM))
    square = words.lowest(words.times(unit, unit)).terms
    if not set(square) <= {(), word}:
        return False
    p, q, d = square.get(word, ZERO_FORM), words.number(Matrix(m.sizes, square)), words.number(m)
    return argument.holds(ne(spell(d * d + c * d * p - c * c * q), 0))


@bounded
def by_null_vector(goal: Goal, prove: Prove) -> Proof | None:
    """A matrix that sends another vector than 0 to 0 is singular."""
    argument = Argument(goal, prove)
    a = next(side.body for side in goal.statement.args if side.op == "det")
    for v in (x for x in goal.variables if x.type.is_vector and x.rows is a.rows):
        if argument.holds(eq(a * v, zero_like(v.type))) and argument.holds(ne(v, zero_like(v.type))):
            argument.step(f"{v} is not 0, and yet", eq(a * v, zero_like(v.type)))
            return argument.proof("null vector")
    return None


def _once_expanded(argument: Argument, e: Expr, strict: bool) -> bool:
    """Whether the normal form, perhaps less a matrix that is assumed definite, is plainly definite."""
    words, closure = algebra_for(Words, argument, e), Closure(argument)
    with suppress(Stuck):
        a = words.matrix(e)
        if not strict and "inv" in e.ops and not words.lowest(words.times(words.transpose(a), a) - a).terms:
            argument.step("it is a projection", eq(e, e.T * e))
            return True
    assumed = [
        fact for fact in argument.goal.facts if fact.op in ("is_psd", "is_spd") and fact.body.type.base == e.type.base
    ]
    for parts in ((), *((fact,) for fact in assumed), *([tuple(assumed)] if assumed[1:] else [])):
        with suppress(Stuck):
            rest = words.matrix(e)
            for fact in parts:
                rest -= words.matrix(fact.body)
            rest, enough = words.lowest(rest), any(fact.op == "is_spd" for fact in parts)
            terms = [Matrix(rest.sizes, {word: c}).spelt() for word, c in rest] or [rest.spelt()]
            if closure.definite(add_all(terms), strict and not enough):
                argument.step("expand", eq(e, add_all((*terms, *(fact.body for fact in parts)))))
                return True
    return False


@bounded
def by_quadratic_form(goal: Goal, prove: Prove) -> Proof | None:
    """The definition: symmetric, with a quadratic form that is not negative, or positive away from 0."""
    argument = substituted(Argument(goal, prove))
    a, strict = argument.goal.statement.body, goal.statement.op == "is_spd"
    x = fresh("v", array_type(a.rows))
    form = entry(x.T * a * x)
    if not argument.shows(eq(a.T, a)):
        return None
    argument.step(f"for every vector {x}")
    if not strict:
        shown = argument.shows(le(0, form))
    else:
        shown = argument.holds(ne(build("det", a), 0)) and argument.shows(le(0, form))
        shown = shown or argument.shows(lt(0, form), lt(0, entry(x.T * x)))
    return argument.proof("quadratic form") if shown else None
