"""A ground problem as one about polynomials over the reals, which is what Z3's complete procedure, nlsat, takes."""

from itertools import combinations, islice

from formal.language.build import all_of, build, eq, implies, le, rebuild
from formal.language.tree import BOOL, REAL, Expr, fresh, num, subterms
from formal.symbolic.smt.elementary import entry_anywhere
from formal.symbolic.smt.numbers import constant, degree, is_polynomial, parts

_KEPT = frozenset("true false not and or implies iff if add sub neg abs min max sign".split())


class _Relaxation:
    def __init__(self) -> None:
        self.done: dict[Expr, Expr] = {}
        self.atoms: list[Expr] = []

    def __call__(self, e: Expr) -> Expr:
        if e not in self.done:
            self.done[e] = self._relaxed(e)
        return self.done[e]

    def _relaxed(self, e: Expr) -> Expr:
        if (value := constant(e)) is not None:
            return num(value)
        if (same := _spelt_out(e)) is not None:
            return self(same)
        if e.op in ("mul", "div", "pow") and is_polynomial(e):
            if e.op != "pow" or constant(e.args[1]).denominator == 1:  # type: ignore[union-attr]
                return rebuild(e, map(self, e.args))
        elif (e.op in _KEPT or e.op in ("eq", "lt", "le")) and all(_is_plain(arg) for arg in e.args):
            return rebuild(e, map(self, e.args))
        self.atoms.append(e)
        return fresh("t", BOOL if e.type == BOOL else REAL)

    def congruences(self) -> list[Expr]:
        """That atoms with equal arguments are equal."""

        def alike(s: Expr, t: Expr) -> bool:
            if (s.op, s.data, len(s.args)) != (t.op, t.data, len(t.args)) or s.bound or s.op == "defined":
                return False
            pairs = zip(s.args, t.args, strict=True)
            return all(a is b or (a.type.is_real and b.type.is_real) for a, b in pairs)

        atoms = [e for e in self.atoms if e.args and e.type.is_real]
        found = []
        for s, t in islice((pair for pair in combinations(atoms, 2) if alike(*pair)), 60):
            same = [eq(a, b) for a, b in zip(s.args, t.args, strict=True) if a is not b]
            found.append(self(implies(all_of(*same), eq(s, t))))
        return found


def _is_plain(e: Expr) -> bool:
    return e.type.is_real or e.type == BOOL


def _spelt_out(e: Expr) -> Expr | None:
    """The same as `translate` makes of `e`, where that is more than an atom."""
    op, args = e.op, e.args
    if op == "eq" and any(arg.type.kind == "complex" for arg in args):
        return all_of(*map(eq, *map(parts, args)))
    if op == "lt" and args[0].type.kind == args[1].type.kind == "int":
        return le(args[0] + 1, args[1])
    if op in ("re", "im") and parts(args[0])[op == "im"] is not e:
        return parts(args[0])[op == "im"]
    if op == "abs" and args[0].type.kind == "complex":
        return build("sqrt", parts(args[0])[0] ** 2 + parts(args[0])[1] ** 2)
    if op == "pow" and is_polynomial(e) and (k := constant(args[1])) and k.denominator > 1:
        root = build("sqrt", args[0]) if k.denominator == 2 else args[0] ** num(k / k.numerator)
        return None if root is e else root if k.numerator == 1 else root**k.numerator
    return build("exp", 1) if op == "e" else entry_anywhere(*args) if op == "entry" else None


def relaxed(formulas: list[Expr]) -> list[Expr]:
    """The formulas in order, with a real or boolean variable for each atom and integer, and then a few more."""
    relaxation = _Relaxation()
    return [*map(relaxation, formulas), *relaxation.congruences()]


def is_nonlinear(formulas: list[Expr]) -> bool:
    def is_curved(e: Expr) -> bool:
        return e.op in ("mul", "div", "pow") and (degree(e) > 1 or (e.op == "div" and degree(e.args[1]) > 0))

    return any(map(is_curved, subterms(*formulas)))
