"""The index normal form: an array is known by its general entry."""

from collections.abc import Callable
from itertools import product as choices

from formal.language.build import add_all, all_of, array, between, build, entry, eq, ite, le, over, rebuild
from formal.language.definedness import has
from formal.language.sizes import size
from formal.language.substitution import canonical, instantiate, rename, substitute
from formal.language.tree import INT, ONE, ZERO, Expr, conjuncts, fresh, num, subterms, variables
from formal.symbolic.algebra.field import Oracle
from formal.symbolic.algebra.folds import Folds
from formal.symbolic.algebra.forms import ONE_FORM, ZERO_FORM, Atom, Form, Stuck, total
from formal.symbolic.algebra.spelling import spell
from formal.symbolic.algebra.words import Words

_LARGEST_EXPLICIT = 5


def general_index(a: Expr) -> tuple[Expr, Expr, Expr]:
    """Fresh indices for an array, and their ranges."""
    i, j = (ONE if n is ONE else fresh(name, INT) for name, n in zip("ij", a.type.sizes, strict=True))
    return i, j, all_of(*(between(1, k, n) for k, n in zip((i, j), a.type.sizes, strict=True) if k is not ONE))


def from_general_entry(like: Expr, i: Expr, j: Expr, value: Expr) -> Expr:
    """The array, shaped like `like`, whose entry at the indices of `general_index` is `value`."""
    return array(
        like.rows, like.columns, lambda k, l: substitute(value, {a: b for a, b in ((i, k), (j, l)) if a is not ONE})
    )


def _delta(i: Expr, j: Expr, value: Expr = ONE) -> Expr:
    return ite(eq(i, j), value, 0)


def _matmul(a: Expr, i: Expr, j: Expr) -> Expr:
    left, right = a.args
    return over("sum", 1, left.columns, lambda k: entry(left, i, k) * entry(right, k, j))


def _blocks(a: Expr, i: Expr, j: Expr) -> Expr:
    first, *others = a.args
    rest = build(a.op, *others) if others[1:] else others[0]
    if a.op == "above":
        return ite(le(i, first.rows), entry(first, i, j), entry(rest, size(i - first.rows), j))
    return ite(le(j, first.columns), entry(first, i, j), entry(rest, i, size(j - first.columns)))


def _table(a: Expr, i: Expr, j: Expr) -> Expr:
    width = a.data[1]
    if i.op == j.op == "num" and 1 <= i.data <= a.data[0] and 1 <= j.data <= width:
        return a.args[int((i.data - 1) * width + j.data - 1)]
    return add_all(_delta(i, num(k // width + 1), _delta(j, num(k % width + 1), x)) for k, x in enumerate(a.args))


def _quotient(i: Expr, n: Expr) -> tuple[Expr, Expr]:
    """Which block of length n holds position i, and where in it."""
    block = build("floor", (i - 1) / n)
    return block + 1, i - block * n


def _kron(a: Expr, i: Expr, j: Expr) -> Expr:
    (outer_i, inner_i), (outer_j, inner_j) = _quotient(i, a.args[1].rows), _quotient(j, a.args[1].columns)
    return entry(a.args[0], outer_i, outer_j) * entry(a.args[1], inner_i, inner_j)


def _binder(a: Expr, i: Expr, j: Expr) -> Expr:
    a = rename(a)
    return rebuild(a, (*a.args[:-1], entry(a.body, i, j)))


def _each_argument(a: Expr, i: Expr, j: Expr) -> Expr:
    return build(a.op, *(entry(arg, i, j) if arg.type.is_array else arg for arg in a.args))


_ELEMENTS: dict[str, Callable[[Expr, Expr, Expr], Expr]] = {
    **dict.fromkeys(("add", "sub", "neg", "if"), _each_argument),
    **dict.fromkeys(("sum", "sum_in", "sum_subsets"), _binder),
    **dict.fromkeys(("above", "beside"), _blocks),
    "scale": lambda a, i, j: a.args[0] * entry(a.args[1], i, j),
    "matmul": _matmul,
    "transpose": lambda a, i, j: entry(a.body, j, i),
    "eye": lambda _, i, j: _delta(i, j),
    "zeros": lambda *_: ZERO,
    "ones": lambda *_: ONE,
    "diag": lambda a, i, j: _delta(i, j, entry(a.body, i)),
    "array": lambda a, i, j: instantiate(a, i, j),
    "table": _table,
    "kron": _kron,
    "vec": lambda a, i, _: entry(a.body, *_quotient(i, a.body.rows)[::-1]),
}


def _weight(atom: Atom) -> tuple[int, str]:
    """Rules go from heavier atoms to lighter ones, and so come to an end."""
    return atom.expr.depth, atom.expr.args[0].name if atom.expr.op == "entry" and atom.expr.args[0].op == "var" else "~"


class Entries(Folds):
    def __init__(self, facts: tuple[Expr, ...], oracle: Oracle) -> None:
        super().__init__(facts, oracle)
        self.array_facts: list[Expr] = []
        self._words = Words(facts, oracle)
        self._settled: set[Expr] = set()
        self.ranged_rules: dict[Atom, Expr] = {}

    def learn_array(self, equation: Expr) -> None:
        """Takes in a fact that equates arrays. Its entries become rules as the atoms that they speak of are met."""
        self.array_facts.append(equation)
        self.forget()

    def value(self, atom: Atom) -> Form:
        if self.array_facts and atom not in self.rules and not self._rewriting and atom.kind in ("sum", "other"):
            self._instantiate_for(atom)
        if atom in self.ranged_rules and not all(map(self.linearly, conjuncts(self.ranged_rules[atom]))):
            return Form.of(atom)
        return super().value(atom)

    def _instantiate_for(self, atom: Atom) -> None:
        arrays = {x for x in atom.expr.free if x.type.is_array}
        indices = [
            x for x in variables(atom.expr) if x.type.kind == "int" and not any(x in a.type.free for a in arrays)
        ]
        for fact in (it for it in self.array_facts if arrays and arrays <= it.free):
            left, right = fact.args
            places = (
                [ONE] if n is ONE else [k for k in indices if self.ordered(ONE, k) and self.ordered(k, n)]
                for n in left.type.sizes
            )
            for i, j in choices(*places):
                ranges = between(1, i, left.rows), between(1, j, left.columns)
                self._rewriting.append(atom)
                try:
                    with self.only(*ranges):
                        gap = self.normal(entry(left, i, j)) - self.normal(entry(right, i, j))
                finally:
                    self._rewriting.pop()
                    self.forget()
                slope = gap.terms.get(((atom, 1),))
                rest = gap - Form.of(atom) * (slope or 0)
                if slope and all(_weight(other) < _weight(atom) for other in rest.atoms):
                    # An index is in range in one place and not in another, so the rule states where it holds.
                    self.ranged_rules[atom] = all_of(*ranges)
                    self.rules[atom], self._sources[atom] = spell(rest * self.inverse(Form.of(-slope))), fact
                    return

    def _of_entry(self, e: Expr) -> Form:
        a, i, j = e.args
        i, j = (ONE if n is ONE else self.tidy(k) for k, n in zip((i, j), a.type.sizes, strict=True))
        if a.op in _ELEMENTS:
            return self.normal(_ELEMENTS[a.op](a, i, j))
        if a.op == "matpow" and (k := self.tidy(a.args[1]).value) is not None and abs(k) <= 8:
            base = a.args[0] if k >= 0 else build("inv", a.args[0])
            return self.normal(entry(base * base ** (abs(k) - 1), i, j) if k else _delta(i, j))
        if a.op in ("inv", "matpow", "expm", "sqrtm") and (diagonal := self._diagonal(a.args[0])):
            function = {"inv": lambda x: 1 / x, "matpow": lambda x: x ** a.args[-1]}.get(a.op)
            d = diagonal(i)
            return self.normal(_delta(i, j, function(d) if function else build(a.op[:-1], d)))
        if a.op == "inv" and a.rows.op == i.op == j.op == "num" and a.rows.data <= _LARGEST_EXPLICIT:
            rows, columns = ([k for k in range(1, int(a.rows.data) + 1) if k != gone.data] for gone in (j, i))
            cofactor = self._minor(a.body, rows, columns) * (-1 if (i.data + j.data) % 2 else 1)
            return cofactor * self.inverse(self.normal(build("det", a.body)))
        if a.op in ("inv", "matpow", "expm", "sqrtm", "prod") and (other := self._as_words(a)) is not a:
            return self.normal(entry(other, i, j))
        if a.op == "apply" and (known := self.started(a) or (self.laws and self._by_law(self.argument(a)))):
            return self.normal(entry(known, i, j))
        if has(a, "diagonal") and i is not j:
            return self.normal(_delta(i, j, entry(a, i, i)))
        if (
            has(a, "symmetric")
            or (a.op in ("inv", "matpow", "expm") and has(a.args[0], "symmetric"))
            or a.op == "sqrtm"
        ):
            i, j = sorted((i, j), key=lambda k: sorted(x.name for x in k.free) + [str(k)])  # noqa: RUF005
        return self.opaque(entry(a, i, j))

    def _as_words(self, e: Expr) -> Expr:
        """What has no formula for its entries, such as an inverse, in the non-commutative normal form."""
        if e not in self._settled:
            with self._words.within(*self.where, guarded=self.guarded):
                e = canonical(self._words.matrix(e).spelt() if e.type.is_array else spell(self._words.normal(e)))
            self._settled.update(subterms(e))
        return e

    def argument(self, e: Expr) -> Expr:
        if e.op == "apply":
            return rebuild(e, (self.tidy(arg) if arg.type.is_number else self.argument(arg) for arg in e.args))
        return e

    def _diagonal(self, a: Expr) -> Callable[[Expr], Expr] | None:
        """The entry at (i, i), if all others are 0."""
        if a.ops.isdisjoint(("diag", "eye", "if")) and not any(has(x, "diagonal") for x in a.free):
            return None
        i, j, region = general_index(a)
        with self.within(region, build("not", eq(i, j)), guarded=True):
            try:
                if a.rows is not ONE and self.normal(entry(a, i, j)):
                    return None
            except Stuck:
                return None
        return lambda k: entry(a, k, k)

    def _minor(self, a: Expr, rows: list[int], columns: list[int]) -> Form:
        if not rows:
            return ONE_FORM
        terms = []
        for position, j in enumerate(columns):
            corner = self.normal(entry(a, rows[0], j))
            rest = self._minor(a, rows[1:], [k for k in columns if k != j]) if corner else ZERO_FORM
            terms.append(corner * rest * (-1) ** position)
        return total(terms)

    def _of_tr(self, e: Expr) -> Form:
        return self.normal(over("sum", 1, e.body.rows, lambda k: entry(e.body, k, k)))

    def _of_det(self, e: Expr) -> Form:
        a = e.body
        if a.rows.op == "num" and a.rows.data <= _LARGEST_EXPLICIT:
            every = list(range(1, int(a.rows.data) + 1))
            return self._minor(a, every, every)
        if a.op in ("transpose", "inv"):
            return self.power(self.normal(build("det", a.body)), 1 if a.op == "transpose" else -1)
        diagonal = self._diagonal(a) or self._triangular(a)
        if diagonal:
            return self.normal(over("prod", 1, a.rows, diagonal))
        return self.normal(other) if (other := self._as_words(e)) is not e else self.named(e)

    def _triangular(self, a: Expr) -> Callable[[Expr], Expr] | None:
        i, j, region = general_index(a)
        for side in ((i, j), (j, i)) if "if" in a.ops else ():
            with self.within(region, build("lt", *side), guarded=True):
                if not self.normal(entry(a, i, j)):
                    return lambda k: entry(a, k, k)
        return None
