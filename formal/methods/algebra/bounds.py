"""Inequalities that are true of the vectors, matrices and sums in a goal, for a solver that sees only numbers."""

from collections.abc import Iterator
from itertools import combinations, combinations_with_replacement, permutations, product

from formal.language.build import between, build, entry, eq, implies, le, lt, rebuild
from formal.language.definedness import has, scope
from formal.language.sizes import size
from formal.language.substitution import instantiate, rename
from formal.language.tree import ONE, Expr, subterms
from formal.methods.algebra.definite import Closure, hadamard_factors
from formal.methods.algebra.setting import ask
from formal.methods.argument import Argument
from formal.symbolic.algebra.entries import Entries
from formal.symbolic.algebra.forms import Form
from formal.symbolic.algebra.letters import cuts, spell_word, transposed
from formal.symbolic.algebra.spelling import spell, spell_term
from formal.symbolic.algebra.words import Words

Bound = tuple[str, Expr]  # the rule in words, and its instance
_MOST_VECTORS = 10


def inner(u: Expr, v: Expr, centre: Expr | None = None) -> Expr:
    whole = u.T * centre * v if centre else u.T * v
    return entry(whole) if u.type.is_vector else build("tr", whole)


class Bounds:
    def __init__(self, argument: Argument, formulas: list[Expr]) -> None:
        self.argument, self.closure = argument, Closure(argument)
        self.variables = set(argument.goal.variables)
        self.terms: dict[Expr, None] = {}
        self.look_at(*formulas)

    def look_at(self, *formulas: Expr) -> None:
        self.terms.update(dict.fromkeys(it for it in subterms(*formulas) if it.free <= self.variables))

    def _of(self, *ops: str) -> list[Expr]:
        return [it for it in self.terms if it.op in ops]

    def of_matrices(self) -> Iterator[Bound]:
        for e in self._of("entry"):
            a, i, j = e.args
            if i is j and a.type.is_square and a.rows is not ONE and self.closure.definite(a, False):
                yield "it is on the diagonal of a definite matrix", (lt if self.closure.definite(a, True) else le)(0, e)
        for e in self._of("det", "tr"):
            if self.closure.definite(e.body, False):
                strict = self.closure.definite(e.body, True)
                yield "the matrix is definite", lt(0, e) if strict else le(0, e)
            elif e.op == "det" and self.closure.invertible(e.body):
                yield "the matrix is invertible", build("not", eq(e, 0))
            elif (
                e.op == "tr"
                and e.body.op == "matmul"
                and all(it.type.is_square and self.closure.definite(it, False) for it in e.body.args)
            ):
                strict = all(self.closure.definite(it, True) for it in e.body.args)
                yield "it is the trace of a product of two definite matrices", lt(0, e) if strict else le(0, e)

    def of_determinants(self) -> Iterator[Bound]:
        definite = [e.body for e in self._of("det") if self.closure.definite(e.body, True)][:4]
        for a, b in permutations(definite, 2):
            if a.rows is b.rows:
                first, second = build("det", a), build("det", b)
                if ask(self.argument, build("is_psd", a - b)):
                    yield "determinant_bounds", le(second, first)
                if "log" in self.argument.goal.ops:
                    yield (
                        "determinant_bounds",
                        le(build("log", first / second), build("tr", build("inv", b) * a) - a.rows),
                    )

    def of_sums(self, extra: list[Expr]) -> Iterator[Bound]:
        """A sum of terms that are not negative is at least each of them."""
        for whole in dict.fromkeys((*self._of("sum", "sum_in", "prod"), *extra)):
            e = rename(whole)
            if not e.type.is_real or not ask(self.argument, le(0, e.body), scope(e)):
                continue
            if e.body.op == "mul" and e.body.body.op == "exp" and ask(self.argument, le(e.body.body.body, 0), scope(e)):
                yield "no exponent is positive", le(whole, rebuild(e, (*e.args[:-1], e.body.args[0])))
            nonempty = e.op == "prod" or (e.op == "sum" and ask(self.argument, le(*e.args[:2])))
            strict = nonempty and ask(self.argument, lt(0, e.body), scope(e))
            yield "each term is positive" if strict else "no term is negative", lt(0, whole) if strict else le(0, whole)
            for k in self.argument.goal.variables if e.op != "prod" else ():
                if k.type.base == e.bound[0].type and k not in whole.free:
                    member = between(e.args[0], k, e.args[1]) if e.op == "sum" else build("in", k, e.args[0])
                    if ask(self.argument, member):
                        self.look_at(instantiate(e, k))
                        yield (
                            "a sum of terms that are not negative is at least each",
                            between(0, instantiate(e, k), whole),
                        )

    def vectors(self) -> list[Expr]:
        found = [e.body for e in self._of("norm")]
        for e in self._of("matmul"):
            found += [it for it in e.args if it.type.is_vector]
            found += [it.body for it in e.args if it.op == "transpose" and it.body.type.is_vector]
        for e in self._of("tr"):
            left, right = e.body.args if e.body.op == "matmul" else (None, None)
            found += [left.body if left.op == "transpose" else left.T, right] if left and right else []
        for e in self._of("eq"):
            found += [e.args[0] - e.args[1]] if e.args[0].type.is_array else []
        found += [x for x in self._of("var", "apply") if x.type.is_vector]
        return list(dict.fromkeys(found))[:_MOST_VECTORS]

    def centres(self) -> list[tuple[Expr | None, bool]]:
        """Semidefinite matrices, with None for the identity, and whether each is definite."""
        found = [e.body for e in self._of("is_psd", "is_spd")] + [x for x in self._of("var", "apply") if has(x, "psd")]
        found += [
            it for e in self._of("matmul") for it in e.args if it.type.is_square and it.op not in ("var", "matmul")
        ]
        definite = [it for it in dict.fromkeys(found) if self.closure.definite(it, False)]
        return [(None, True), *((it, self.closure.definite(it, True)) for it in definite)]

    def of_forms(self, vectors: list[Expr]) -> Iterator[Bound]:
        for centre, strict in self.centres():
            for u in (it for it in vectors if not centre or it.rows is centre.rows):
                yield "a quadratic form of a semidefinite matrix is not negative", le(0, inner(u, u, centre))
                if centre and strict:
                    yield (
                        "a definite form is positive away from 0",
                        implies(lt(0, inner(u, u)), lt(0, inner(u, u, centre))),
                    )

    def cauchy_schwarz(self, vectors: list[Expr]) -> Iterator[Bound]:
        norms = {e.body for e in self._of("norm")}
        for centre, _ in self.centres():
            for u, v in combinations((it for it in vectors if not centre or it.rows is centre.rows), 2):
                if u.type.sizes != v.type.sizes:
                    continue
                if not centre and {u, v} <= norms:
                    lengths = build("norm", u) * build("norm", v)
                    yield "the Cauchy–Schwarz inequality", between(-lengths, inner(u, v), lengths)
                else:
                    yield (
                        "the Cauchy–Schwarz inequality",
                        le(inner(u, v, centre) ** 2, inner(u, u, centre) * inner(v, v, centre)),
                    )

    def of_dual_forms(self, vectors: list[Expr]) -> Iterator[Bound]:
        """Cauchy–Schwarz for u and inv(P) * v in the inner product of P, where v may be a unit vector."""
        for inverse in (it for it in self._of("inv") if self.closure.definite(it.body, True)):
            fitting = [u for u in vectors if u.type.is_vector and u.rows is inverse.rows][:4]
            rule, diagonal = "the Cauchy–Schwarz inequality", (it for it in self._of("entry") if it.args[0] is inverse)
            for u, v in permutations(fitting, 2):
                yield rule, le(inner(u, v) ** 2, inner(u, u, inverse.body) * inner(v, v, inverse))
            for u, e in product(fitting, (it for it in diagonal if it.args[1] is it.args[2])):
                yield rule, le(entry(u, e.args[1]) ** 2, inner(u, u, inverse.body) * e)

    def differences(self, words: Words, form: Form) -> list[Expr]:
        """The vectors with which the words of a form end, and the sums and differences of pairs of them."""
        brackets = [atom.data for atom in form.atoms if atom.kind == "trace" and cuts(atom.data)]
        ends = {it[k:]: None for word in brackets for it in (word, transposed(word)) for k in range(1, len(it))}
        single = [spell_word(word, ONE) for word in sorted(ends, key=len)[:_MOST_VECTORS]]
        pairs = [(u, v) for u, v in combinations(single, 2) if u.rows is v.rows]
        return [*single, *(u - v for u, v in pairs), *(u + v for u, v in pairs)]

    def of_products_of_sums(self, entries: Entries) -> Iterator[Bound]:
        """Cauchy–Schwarz for three sums over one range, where one term squared is the product of the others."""
        atoms = [
            it
            for it in entries.atoms.values()
            if it.kind == "sum" and len(it.data.ranges) == 1 and it.expr.free <= self.variables
        ]
        for ranges in dict.fromkeys(atom.data.ranges for atom in atoms):
            ((i, high),) = ranges
            bodies = [Form.of(1), *(Form({atom.data.body: 1}) for atom in atoms if atom.data.ranges == ranges)][:12]
            with entries.within(between(1, i, high), guarded=True):
                squares = {entries.cancel(body * body): body for body in bodies}
            for a, b in combinations_with_replacement(bodies, 2):
                middle = squares.get(a * b)
                if (
                    middle
                    and a != b
                    and all(ask(self.argument, le(0, spell(it)), between(1, i, high)) for it in (a, b))
                ):
                    both, first, second = (build("sum", 1, high, spell(it), bound=(i,)) for it in (middle, a, b))
                    yield "the Cauchy–Schwarz inequality", le(both**2, first * second)
                    for k in self._indices(high):
                        rest = [it - instantiate(it, k) for it in (both, first, second)]
                        yield (
                            "the Cauchy–Schwarz inequality, with one term left out",
                            le(rest[0] ** 2, rest[1] * rest[2]),
                        )
                        yield from (("no term is negative", le(0, it)) for it in rest[1:])

    def _indices(self, high: Expr) -> list[Expr]:
        places = dict.fromkeys(it.args[1] for it in self._of("entry") if it.args[1].op == "var")
        return [k for k in places if ask(self.argument, between(1, k, high))][:2]

    def jensen(self, entries: Entries) -> Iterator[Bound]:
        """Compares a weighted sum of a convex or concave function with that function of the weighted mean."""
        for atom in [
            it
            for it in entries.atoms.values()
            if it.kind == "sum" and len(it.data.ranges) == 1 and it.expr.free <= self.variables
        ]:
            ((i, high),), region = atom.data.ranges, between(1, *atom.data.ranges[0])
            for power in atom.data.body:
                value, weight = spell_term((power,)), spell_term(tuple(it for it in atom.data.body if it is not power))
                curve = _curvature(value)
                if curve is None or i not in value.args[0].free:
                    continue
                x = value.args[0]
                domain = lt(0, x) if value.op != "exp" and value.op != "abs" and not _is_even_power(value) else None
                total = build("sum", 1, high, weight, bound=(i,))
                needed = (le(0, weight), *([domain] if domain else []))
                if all(ask(self.argument, it, region) for it in needed) and ask(self.argument, lt(0, total)):
                    mean = build("sum", 1, high, weight * x, bound=(i,)) / total
                    sides = total * rebuild(value, (mean, *value.args[1:])), atom.expr
                    yield "Jensen's inequality", le(*(sides if curve > 0 else sides[::-1]))

    def of_ranks(self) -> Iterator[Bound]:
        waiting = [e.body for e in self._of("rank")]
        for a in waiting:
            rank, parts = build("rank", a), [it for it in a.args if it.type.is_array]
            ranks = [build("rank", it) for it in parts]
            yield "rank_bounds", build("and", le(0, rank), le(rank, a.rows), le(rank, a.columns))
            if self.closure.invertible(a):
                yield "rank_bounds", eq(rank, a.rows)
            elif a.type.is_square and ask(self.argument, eq(a * a, a)):
                yield "the rank of a projection is its trace", eq(rank, build("tr", a))
            if a.op in ("transpose", "neg"):
                yield "rank_bounds", eq(rank, ranks[0])
            elif a.op in ("matmul", "scale"):
                yield from (("rank_bounds", le(rank, it)) for it in ranks)
                if a.op == "matmul" and (parts[0] is parts[1].T or parts[1] is parts[0].T):
                    yield "rank_bounds", eq(rank, ranks[0])
                elif a.op == "matmul":
                    yield "rank_bounds", le(ranks[0] + ranks[1], rank + parts[0].columns)
            elif a.op in ("add", "sub", "above", "beside"):
                yield "rank_bounds", le(rank, size(sum(ranks[1:], ranks[0])))
            elif a.op == "kron":
                yield "rank_bounds", eq(rank, ranks[0] * ranks[1])
            elif parts := hadamard_factors(a):
                yield "rank_bounds", le(rank, build("rank", parts[0]) * build("rank", parts[1]))
            waiting += [it for it in parts if it not in waiting]

    def of_operator_norms(self) -> Iterator[Bound]:
        for e in self._of("spectral"):
            a = e.body
            yield "operator_norm", between(0, e, build("norm", a))
            parts = [build("spectral", it) for it in a.args if it.type.is_array]
            if a.op in ("matmul", "add", "sub"):
                yield "operator_norm", le(e, parts[0] * parts[1] if a.op == "matmul" else parts[0] + parts[1])
            elif a.op in ("transpose", "neg", "scale"):
                yield "operator_norm", eq(e, build("abs", a.args[0]) * parts[0] if a.op == "scale" else parts[0])
            for u in (it for it in self.vectors() if it.rows is a.columns):
                yield "operator_norm", le(build("norm", a * u), e * build("norm", u))
        for e in self._of("norm", "abs"):
            if e.body.op in ("sum", "sum_in"):
                yield "the triangle inequality", le(e, rebuild(e.body, (*e.body.args[:-1], build(e.op, e.body.body))))
            elif e.body.op == "matmul":
                yield (
                    "the Cauchy–Schwarz inequality",
                    le(e, build("norm", e.body.args[0]) * build("norm", e.body.args[1])),
                )


def _is_even_power(e: Expr) -> bool:
    return e.op == "pow" and e.args[1].op == "num" and e.args[1].data > 0 and e.args[1].data % 2 == 0


def _curvature(e: Expr) -> int | None:
    """1 if the top function of `e` is convex in its first argument where that is positive, and -1 if it is concave."""
    if e.op == "pow" and e.args[1].op == "num":
        return -1 if 0 < e.args[1].data < 1 else 1
    return {"exp": 1, "abs": 1, "log": -1, "sqrt": -1}.get(e.op)
