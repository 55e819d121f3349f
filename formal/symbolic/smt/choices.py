"""Which terms to put for the variables of a `forall`. Any choice is sound; a good one is small and enough.

A variable takes the terms that stand elsewhere where it stands, as an argument of the same function. One that stands
in no such place is mostly an ε or an N, for which a single number that is small or large enough does for all.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from functools import lru_cache
from itertools import product

from formal.language.build import build, construct, entry, implies, le, lt, ne
from formal.language.sizes import size
from formal.language.tree import NAT, ONE, POSITIVE, ZERO, Expr, Type, fresh, subterms
from formal.symbolic.smt.numbers import constant, degree
from formal.symbolic.unrolling import open_subterms

Quantified = tuple[tuple[Expr, ...], Expr]  # variables, and what holds for all their values
_QUANTIFIERS = frozenset(("forall", "exists"))
_MAX_TUPLES = 4000


@lru_cache(maxsize=4096)
def says_exists(e: Expr, asserted: bool = True) -> bool:
    """Whether a formula says that something exists."""
    if e.ops.isdisjoint(_QUANTIFIERS):
        return False
    if e.op == "iff" or e.op == ("exists" if asserted else "forall"):
        return True
    return any(says_exists(arg, asserted != (e.op in ("not", "implies") and not k)) for k, arg in enumerate(e.args))


def _places(e: Expr) -> Iterator[tuple[Hashable, Expr]]:
    """The arguments of an uninterpreted term, each with a key that says where it stands."""
    if e.op == "apply":
        yield from (((e.args[0], k), arg) for k, arg in enumerate(e.args[1:]))
    elif e.op == "entry":
        for a in subterms(e.args[0]):
            if a.op in ("var", "apply") and a.type.is_array:
                yield (a if a.op == "var" else a.args[0], "of"), a
                yield from (((a if a.op == "var" else a.args[0], "index"), i) for i in e.args[1:] if i is not ONE)
        yield ("index", e.args[0].type.sizes[0]), e.args[1]
    elif e.op == "in":
        yield from ((("in", e.args[0].type.base), e.args[0]), (("set", e.args[1].type.base), e.args[1]))
    elif e.op in ("card", "select", "is", "det", "inv", "exp", "log", "sin", "cos", "sqrt", "factorial", "floor"):
        yield e.op, e.args[0]


def _solved(arg: Expr, x: Expr, value: Expr) -> Expr | None:
    """The `x` for which `arg` is `value`, if `arg` is `x` shifted or scaled."""
    while arg is not x:
        inside = [x in part.free for part in arg.args]
        if inside.count(True) != 1 or arg.op not in ("add", "sub", "neg", "mul", "div", "integer"):
            return None
        k = inside.index(True)
        other = arg.args[k - 1]
        if arg.op in ("mul", "div"):
            if not constant(other) or (arg.op, k) == ("div", 1) or arg.type.is_array:
                return None
            value = value / other if arg.op == "mul" else value * other
        elif arg.op != "integer":
            value = (
                -value
                if arg.op == "neg"
                else value - other
                if arg.op == "add"
                else other - value
                if k
                else value + other
            )
        arg = arg.args[k]
    return size(value) if value.type.kind == "int" and value.op in ("add", "sub") else value


def halves(bound: tuple[Expr, ...], body: Expr) -> list[tuple[Expr, Expr]]:
    """For `t < ε` with any positive ε, where t moves with the other variables, ε at half of t."""
    if says_exists(body) or len(bound) < 2:
        return []
    parts = list(subterms(body))
    arguments = {arg for e in parts if e.op == "apply" for arg in e.args}
    for t, x in (e.args for e in parts if e.op in ("le", "lt") and e.args[0].op in ("abs", "norm")):
        if x in bound and x.type.kind == "real" and x not in t.free | arguments and t.free <= body.free:
            return [(x, t / 2)]
    return []


def _fits(value: Expr, type: Type) -> bool:
    return value.type.base == type.base or (value.type.kind, type.kind) == ("int", "real")


class Terms:
    """The ground terms of a problem, by the places where they stand, and the instances that they suggest."""

    def __init__(
        self,
        ground: list[Expr],
        roots: list[Expr],
        universals: list[Quantified],
        auxiliary: set[Expr],
        born: set[Expr],
        new: Callable[[str, Type], Expr],
        guess: bool,
    ) -> None:
        bound = frozenset(x for variables, _ in universals for x in variables)
        self.bodies = [body for _, body in universals]
        self.terms = [e for e in dict.fromkeys(open_subterms(*ground, *self.bodies)) if e.free.isdisjoint(bound)]
        self.variables = [e for e in self.terms if e.op == "var" and e not in auxiliary]
        self.parts = list(subterms(*roots, *self.bodies))
        self.new, self.guess = new, guess
        self.given = frozenset(x for x in self.variables if x not in born)
        self.auxiliary = auxiliary  # the small and large numbers of all rounds
        self.constraints: list[tuple[str, Expr]] = []  # on those of this round, which can always be met
        self.at: dict[Hashable, dict[Expr, None]] = defaultdict(dict)
        self.ground = set(self.terms)
        for e in (*self.terms, *(e for e in self.parts if e not in self.ground)):
            for place, arg in _places(e):
                if arg in self.ground:
                    self.at[place][arg] = None
        self.numbers: dict[str, Expr] = {}

    def choices(self, bound: tuple[Expr, ...], body: Expr, is_new: bool) -> Iterator[tuple[Expr, ...]]:
        parts = list(subterms(body))
        inner = {x for e in parts for x in e.bound}.union(bound)
        for pattern in parts:
            if pattern.op == "apply" and len(bound) > 1 and set(bound) <= set(pattern.args):
                places = [pattern.args.index(x) for x in bound]
                for e in self.terms:
                    if e.op == "apply" and e.args[0] is pattern.args[0]:
                        values = tuple(e.args[k] for k in places)
                        yield from [values] * all(map(_fits, values, (x.type for x in bound)))
        domains = []
        for x in bound:
            found = self._domain(x, parts, inner, says_exists(body), is_new)
            domains.append([e for e in dict.fromkeys(found) if e and _fits(e, x.type)])
        if [self.numbers.get("small")] in domains:
            # Continuity is wanted at the points that were given, not at each term of a sequence on the way there.
            domains = [[e for e in domain if e.free <= self.given] or domain[:2] for domain in domains]
        # The oldest terms first, and evenly for all the variables.
        for width in range(1, max(map(len, domains), default=1) + 1) if len(domains) > 1 else [_MAX_TUPLES]:
            if width ** len(domains) > _MAX_TUPLES:
                return
            yield from product(*(domain[:width] for domain in domains))

    def _domain(
        self, x: Expr, parts: list[Expr], inner: set[Expr], alternates: bool, is_new: bool
    ) -> list[Expr | None]:
        places = [(place, arg) for e in parts for place, arg in _places(e) if arg.free & inner == {x}]
        found = [
            _solved(arg, x, e) for place, arg in places for e in self.at[place] if arg.type.is_array == e.type.is_array
        ]
        if not x.type.is_real:
            return found if any(found) else [*self._of_type(x.type), *self._constants(x, is_new)]
        comparisons = [e for e in parts if e.op in ("eq", "le", "lt") and x in e.args]
        sides = [side for e in comparisons if (side := e.args[e.args[0] is x]).free.isdisjoint(inner)]
        if places:
            lows = [e.args[0] for e in comparisons if e.op != "eq" and e.args[1] is x]
            is_tail = len(lows) == sum(e.op != "eq" for e in comparisons) and any(
                low.op == "var" and low not in inner for low in lows
            )
            if is_tail and x.type.kind == "int" and (self.guess or is_new):
                found += [self._large(), self._large() + 1][: 1 if any(found) and not self.guess else 2]
            return found if any(found) or not self.guess else [*(sides or (ZERO, ONE))]
        if (
            alternates
            and x.type.kind == "real"
            and (x.type.refinement == "positive" or {lt(0, x), le(x, 0)} & {*parts})
        ):
            return [self._small()]
        if alternates and (x.type.kind == "int" or any(e.op != "eq" and e.args[1] in inner - {x} for e in comparisons)):
            return [self._large(), *(side for side in sides if is_new)]
        equated = (arg for e in self.terms if e.op == "eq" and "limit" in e.ops for arg in e.args if arg.op != "limit")
        centres = (e.body.args[1] for e in self.parts if e.op == "abs" and e.body.op == "sub")
        ends = [e.body.args[1] for e in self.parts if e.op == "norm" and e.body.op == "sub" and e.body.type.is_vector]
        entries = (entry(end, i) for end in ends if end in self.ground for i in self.at["index", end.rows])
        known = dict.fromkeys(
            (*sides, *equated, *entries, *(e for e in centres if e in self.ground), *self.variables, ZERO, ONE)
        )
        far = is_new and x.type.kind == "int" and not any(e.op != "eq" and e.args[0] is x for e in comparisons)
        return [*[e for e in known if _fits(e, x.type)][:10], *([self._large(), self._large() + 1] if far else ())]

    def _of_type(self, type: Type) -> list[Expr]:
        return [e for e in self.terms if _fits(e, type) and e.op not in ("if", "sub", "zeros")][:24]

    def _constants(self, x: Expr, is_new: bool) -> list[Expr]:
        if x.type.kind in ("sort", "array") and is_new and not self._of_type(x.type):
            return [fresh(x.name, x.type)]
        return [construct(x.type, name) for name, fields in x.type.constructors if not fields]

    def _reals(self) -> list[Expr]:
        reals = [x for x in self.variables if x.type.kind == "real"]
        return [*reals[:8], *reals[8:][-8:]]

    def _gaps(self) -> list[Expr]:
        """The numbers that a tolerance may have to stay below."""
        ground, found = self.ground, []
        for e in self.parts:
            if (
                e.op in ("eq", "lt", "le")
                and all(arg.type.is_real for arg in e.args)
                and e.free.isdisjoint(self.auxiliary)
            ):
                known = [arg for arg in e.args if arg in ground and arg is not ZERO]
                if any(arg.type.kind == "real" for arg in e.args):
                    found += [known[0] - known[1]] if len(known) == 2 else known
            elif e.op == "eq" and e.args[0].type.is_array and e in ground:
                found.append(build("norm", e.args[0] - e.args[1]))
        return list(dict.fromkeys((ONE, *self._reals(), *found[:12])))

    def _small(self) -> Expr:
        """A positive number well below every gap in sight that is not 0."""
        if "small" not in self.numbers:
            gaps = self._gaps()
            small = self._auxiliary("small", "η", POSITIVE)
            bounds = [implies(ne(gap, 0), le(8 * small, build("abs", gap))) for gap in gaps]
            products = [e for e in self.parts if e.op in ("mul", "pow") and "apply" in e.ops and degree(e) > 1]
            if any(e.type.is_real for e in products):
                weight = sum((build("abs", x) for x in self._reals()[:6]), start=ONE)
                bounds += [implies(lt(0, x), le(8 * small * weight, x)) for x in self._reals()[:8]]
            self.constraints += [("take a positive number so small that", bound) for bound in bounds]
        return self.numbers["small"]

    def _large(self) -> Expr:
        """A natural number beyond every threshold in sight."""
        if "large" not in self.numbers:
            numbers = [e for e in self.terms if e.op == "var" and e.type.is_real]
            large = self._auxiliary("large", "M", NAT)
            bounds = [lt(1, large), *(lt(x + 1, large) for x in numbers)]
            if any(e.op == "div" and e.args[1] not in self.ground for e in self.parts):
                bounds += [implies(lt(0, x), lt(8, large * x)) for x in numbers if x.type.kind == "real"][-6:]
            self.constraints += [("take a whole number so large that", bound) for bound in bounds]
        return self.numbers["large"]

    def _auxiliary(self, role: str, name: str, type: Type) -> Expr:
        number = self.numbers[role] = self.new(name, type)
        self.auxiliary.add(number)
        return number
