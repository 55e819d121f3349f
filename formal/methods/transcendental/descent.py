"""Several variables with equality along a curve: descend to simpler signs, as one would by hand.

To show f >= 0: factor it; compare logarithms; name a subterm; or find where f is least in one variable, show that it is
not negative there, and that its derivative has the right sign on either side. Done twice, that is convexity. Samples
say which step is worth taking, so that few that lead nowhere are tried.
"""

from collections.abc import Iterator
from fractions import Fraction

from formal.kernel.certificates.primitives import READABLE
from formal.kernel.evidence import Proof, Prove
from formal.kernel.goal import Goal
from formal.language.build import all_of, build, eq, le, lt, ne
from formal.language.definedness import definedness
from formal.language.substitution import replace, substitute
from formal.language.tree import ONE, ZERO, Expr, conjuncts, fresh, subterms, variables
from formal.methods.argument import Argument
from formal.methods.polynomial import algebraic
from formal.methods.polynomial.problems import is_algebraic
from formal.methods.real_goals import cases, known_of, nested, outermost_piece, real_argument, untyped
from formal.methods.transcendental.line import on_line
from formal.methods.transcendental.regions import Region
from formal.symbolic import folding
from formal.symbolic.algebra.forms import Atom, Form, Stuck, term
from formal.symbolic.algebra.spelling import spell, spell_term
from formal.symbolic.algebra.vanishing import vanishes
from formal.symbolic.derivative import NoDerivative, differentiate

_FEWEST_SAMPLES = 8
_MOST_ANCHORS = 4


def briefly(goal: Goal, prove: Prove) -> Proof | None:
    return _descend(goal, prove, (2,))


def at_length(goal: Goal, prove: Prove) -> Proof | None:
    return _descend(goal, prove, (3, 4))


def _descend(goal: Goal, prove: Prove, depths: tuple[int, ...]) -> Proof | None:
    argument = real_argument(goal, prove)
    statement = untyped(argument.goal.statement)
    if statement.op not in ("lt", "le") or is_algebraic(statement) or not 0 < len(statement.free) <= 8:
        return None
    if "gamma" in statement.ops:  # its derivative has no formula
        return None
    f = folding.minus(*statement.args[::-1])
    facts = Goal(statement).assuming(*map(untyped, argument.goal.facts), definedness(statement)).facts
    region = Region(facts, tuple(variables(f, *facts)), prove)
    for depth in depths:
        if proof := _Sign(f, statement.op == "lt", region, depth).proof():
            argument.include(proof)
            return argument.proof("monotonicity")
    return None


def _repeats(e: Expr, part: Expr) -> bool:
    return sum(node.args.count(part) for node in subterms(e)) > 1


class _Sign:
    """One attempt to show that f, which is defined on the region, is positive there, or not negative."""

    def __init__(self, f: Expr, strict: bool, region: Region, depth: int, hints: tuple[Expr, ...] = ()) -> None:
        self.f, self.strict, self.region, self.depth, self.hints = f, strict, region, depth, hints
        self.statement = (lt if strict else le)(0, f)

    def start(self) -> Argument:
        return Argument(Goal(self.statement, self.region.facts), self.region.prove)

    def proof(self) -> Proof | None:
        if self.region.samples.count >= _FEWEST_SAMPLES and self.region.samples.sign(self.f) not in (0, 1):
            return None
        try:
            for move in self.moves():
                if move:
                    move.conditions.update(self.region.sides.conditions)
                    return move.proof("monotonicity")
        except (Stuck, NoDerivative):
            return None
        return None

    def moves(self) -> Iterator[Argument | None]:
        """Attempts in order, each a finished argument or None. Some leave no choice, and so are the last."""
        if (solved := self.equation()) is not None:
            yield self.eliminated(*solved)
            return
        if self.region.samples.count < _FEWEST_SAMPLES or not self.f.free:
            yield self.directly()
            return
        yield self.generalised()
        if piece := outermost_piece(self.f):
            yield self.by_pieces(piece)
            return
        algebra = self.region.algebra
        form = algebra.normal(self.f)
        if not form or (self.region.samples.sign(self.f) == 0 and vanishes(algebra, form)):
            yield None if self.strict else self.noted(self.start(), "this simplifies to", ZERO)
            return
        if bases := [atom.expr.args[0] for atom in form.atoms if atom.kind == "other" and atom.expr.op == "pow"]:
            yield self.directly() or self.by_base(bases[0])
            return
        c, powers = algebra.factors(form)
        if len(powers) != 1 or set(powers.values()) != {1}:
            yield self.by_factors(Fraction(c), powers)
        else:
            yield self.directly() or self.by_logarithms(form) or self.by_algebra(form) or self.by_exponentials(form)
        if self.depth:
            yield from self.by_derivatives(form)

    def noted(self, argument: Argument, rule: str, formula: Expr) -> Argument:
        argument.step(rule, formula)
        return argument

    def shows(
        self, argument: Argument, f: Expr, region: Region | None = None, strict: bool | None = None, cost: int = 0
    ) -> bool:
        strict = self.strict if strict is None else strict
        inner = _Sign(f, strict, region or self.region, self.depth - cost, self.hints)
        return nested(argument, inner.start().goal, inner.proof())

    # Ends of the descent

    def directly(self) -> Argument | None:
        argument = self.start()
        done = argument.uses(argument.prove.quickly(argument.goal)) or on_line(argument, 2000)
        return argument if done else None

    def by_algebra(self, form: Form) -> Argument | None:
        """With a variable in place of each exponential, sine and cosine, if the inequality survives that."""
        names: dict[Atom, Expr] = {}
        facts = list(self.region.facts)

        def read(it: Form) -> Expr:
            return folding.total(folding.product_of([c, *(folding.power(name(a), k) for a, k in m)]) for m, c in it)

        def name(atom: Atom) -> Expr:
            if atom.kind == "base" and atom.arg:
                return read(atom.arg)
            if atom.expr.op != "var" and atom not in names:
                names[atom] = fresh("u")
            return names.get(atom, atom.expr)

        statement = build(self.statement.op, 0, read(form))
        if any(not atom.expr.free.isdisjoint(statement.free) and atom.kind not in ("sin", "cos") for atom in names):
            return None
        for atom, u in names.items():
            facts += [le(-1, u), le(u, 1)] if atom.kind in ("sin", "cos") else known_of(self.region.holds, atom.expr, u)
            facts += [
                le(u, v) for other, v in names.items() if v is not u and self.region.holds(le(atom.expr, other.expr))
            ]
            facts += [
                eq(u**2 + v**2, 1) for b, v in names.items() if (atom.kind, b.kind, atom.arg) == ("sin", "cos", b.arg)
            ]
        goal = Goal(statement, tuple(facts))
        wider = Region(goal.facts, tuple(goal.variables), self.region.prove)
        proof = wider.seems(statement) and algebraic.briefly(goal, self.region.prove)
        if not proof:
            return None
        argument = self.start()
        if names:
            argument.step("write", all_of(*(eq(u, atom.expr) for atom, u in names.items())))
        argument.include(proof)
        return argument

    # Cases and changes of variable

    def equation(self) -> tuple[Expr, Expr, Expr] | None:
        for fact in self.region.facts:
            if fact.op == "eq" and is_algebraic(fact):
                for x in reversed(variables(fact)):
                    for root in self.region.roots(fact.args[0] - fact.args[1], x) if x in self.f.free else ():
                        if self.region.holds(eq(x, root)):
                            return fact, x, root
        return None

    def eliminated(self, fact: Expr, x: Expr, value: Expr) -> Argument | None:
        facts = [substitute(other, {x: value}) for other in self.region.facts if other is not fact]
        names = tuple(name for name in self.region.names if name is not x)
        region = Region((*conjuncts(definedness(value)), *facts), names, self.region.prove)
        argument = self.noted(self.start(), "the assumptions give", eq(x, value))
        return argument if self.shows(argument, substitute(self.f, {x: value}), region) else None

    def generalised(self) -> Argument | None:
        """A variable in place of a subterm, where that leaves fewer variables."""
        u = fresh("t")
        for part in subterms(self.f):
            if part is self.f or len(part.free) < 2 or not part.type.is_real or "if" in self.f.ops:
                continue
            f = replace(self.f, {part: u})
            if len(f.free) < len(self.f.free) and not is_algebraic(f) and (len(f.free) == 1 or _repeats(self.f, part)):
                renamed = [replace(fact, {part: u}) for fact in self.region.facts]
                facts = (*(fact for fact in renamed if fact.free <= f.free), *known_of(self.region.holds, part, u))
                facts = (*facts, *conjuncts(definedness(f)))
                argument = self.noted(self.start(), "write", eq(u, part))
                return (
                    argument if self.shows(argument, f, Region(facts, tuple(variables(f)), self.region.prove)) else None
                )
        return None

    def by_pieces(self, piece: Expr) -> Argument | None:
        argument = self.start()
        options = [(test, replace(self.f, {piece: value})) for test, value in cases(piece)]
        for test, f in options:
            region = self.region.where(test)
            if not region.samples.count and test.op in ("lt", "le"):
                if self.shows(argument, folding.minus(*test.args), strict=test.op == "le"):
                    continue
                return None
            # A case that is true without its condition is easier so.
            needless = piece.op != "if" and self.region.samples.sign(f) == 1 and self.region.holds(definedness(f))
            argument.step("case", test)
            if not (needless and self.shows(argument, f)) and not self.shows(argument, f, region):
                return None
        return argument

    def by_base(self, base: Expr) -> Argument | None:
        """A power has a logarithm only where its base is positive."""
        argument, tests = self.start(), (lt(0, base), eq(base, 0))
        if any(test in self.region.facts for test in tests) or not self.region.holds(le(0, base)):
            return None
        return (
            argument
            if all(self.shows(self.noted(argument, "case", t), self.f, self.region.where(t)) for t in tests)
            else None
        )

    # Simpler signs

    def by_factors(self, c: Fraction, powers: dict[Atom, Fraction | int]) -> Argument | None:
        region, argument = self.region, self.start()
        argument.step("in factors, this is", spell_term(tuple(powers.items()), c))
        unclear = {atom: k for atom, k in powers.items() if region.algebra.evident(atom) != 1}
        odd = [atom.expr for atom, k in unclear.items() if k.denominator == 1 and k % 2]
        even = [atom.expr for atom, k in unclear.items() if k > 0 and atom.expr not in odd]
        if self.strict and not region.holds(all_of(*(ne(g, 0) for g in even))):
            return None
        signs = [region.samples.sign(g) for g in odd]
        if None in signs and len(odd) > 1:
            g = min((g for g, sign in zip(odd, signs, strict=True) if sign is None), key=lambda g: g.depth)
            rest = folding.product_of([c, *(other for other in odd if other is not g)])
            if self.strict and not region.holds(ne(g, 0)):
                return None
            halves = ((lt(0, g), rest), (lt(g, 0), folding.negative(rest)))
            shown = (self.shows(self.noted(argument, "where", test), f, region.where(test)) for test, f in halves)
            return argument if all(shown) else None
        if None in signs or 0 in signs or (c > 0) == (signs.count(-1) % 2 == 1):
            return None
        wanted = [folding.product(sign or 0, g) for g, sign in zip(odd, signs, strict=True)]
        plain = [g for g in wanted if is_algebraic(g) and region.holds(build(self.statement.op, 0, g))]
        return argument if all(self.shows(argument, g) for g in wanted if g not in plain) else None

    def by_logarithms(self, form: Form) -> Argument | None:
        """One product of powers against another."""
        algebra = self.region.algebra
        growth = {m: tuple(power for power in m if power[0].kind == "exp") for m, _ in form}
        kinds = list(dict.fromkeys(growth.values()))
        if len(kinds) != 2:
            return None
        one = Form({m: c for m, c in form if growth[m] == kinds[0]})
        above, below = (one, one - form) if self.region.samples.sign(spell(one)) == 1 else (form - one, -one)
        if not (algebra.positive(above) and algebra.positive(below)):
            return None
        difference = algebra.log(above) - algebra.log(below)
        argument = self.noted(self.start(), "take logarithms in", build(self.statement.op, spell(below), spell(above)))
        return argument if self.shows(argument, spell(difference)) else None

    def by_exponentials(self, form: Form) -> Argument | None:
        """A sum of logarithms, and of terms whose exponentials are already inside them."""
        algebra = self.region.algebra
        logs = [atom for atom in form.atoms if atom.kind == "log"]
        inside = {e for atom in logs for e in subterms(atom.expr) if e.op == "exp"}
        if not logs or not self.depth or any(len(m) > 1 or abs(c.numerator) > 8 or c.denominator > 8 for m, c in form):
            return None
        grown = algebra.exp(form)
        new = {x for atom in grown.atoms if atom.kind == "exp" for x in atom.expr.free}
        if not new <= {x for e in inside for x in e.free}:
            return None
        argument = self.noted(self.start(), "take exponentials in", self.statement)
        return argument if self.shows(argument, spell(grown - 1), cost=1) else None

    # Monotonicity

    def by_derivatives(self, form: Form) -> Iterator[Argument | None]:
        found = []
        for divisor in self.divisors(form):
            f = folding.quotient(spell(form), divisor)
            found += [(*anchor, f, divisor) for x in variables(f) for anchor in self.anchors(f, x)]
        for _, x, start, f, divisor in sorted(found, key=lambda choice: choice[0])[:_MOST_ANCHORS]:
            argument = self.start()
            if divisor is not ONE:
                argument.step("divide by the positive", divisor)
            if self.region.holds(lt(0, divisor)) or self.shows(argument, divisor, strict=True, cost=1):
                yield argument if self.from_anchor(argument, f, x, start) else None

    def divisors(self, form: Form) -> list[Expr]:
        """1, and the coefficients of logarithms and the like, which one derivative removes if they stand alone."""
        found = [ONE]
        for atom in form.atoms:
            rows = [(dict(m), c) for m, c in form if atom in dict(m)]
            is_bare = atom.expr.op == "var" and any(a.kind == "exp" and atom.expr in a.expr.free for a in form.atoms)
            if (is_bare or atom.expr.op in ("log", "atan", "asin", "erf")) and all(row[atom] == 1 for row, _ in rows):
                slope = spell(sum((term(c, {**row, atom: 0}) for row, c in rows), Form({})))
                if slope.free and (sign := self.region.samples.sign(slope)):
                    found.append(folding.product(sign, slope))
        return list(dict.fromkeys(found))

    def anchors(self, f: Expr, x: Expr) -> Iterator[tuple[tuple[bool, int, int], Expr, Expr]]:
        """Values of x from which f seems to grow in both directions, each with how hard the rest looks."""
        region, samples = self.region, self.region.samples
        slope = differentiate(f, x).value
        others = [y for y in variables(f) if y is not x]
        ends = [side for fact in region.facts if fact.op in ("lt", "le") and x in fact.args for side in fact.args]
        roots = region.roots(slope, x) if samples.sign(slope) is None else region.roots(f, x)
        for start in dict.fromkeys([*self.hints, *roots, *others, ZERO, ONE, *ends, *(-y for y in others)]):
            if x in start.free or not start.ops <= READABLE or not start.free <= set(region.names):
                continue
            least = substitute(f, {x: start})
            if samples.sign((x - start) * slope) == 1 and region.is_finite(least) and samples.sign(least) in (0, 1):
                yield (samples.sign(least) != 0, *region.difficulty(slope)), x, start
                return

    def from_anchor(self, argument: Argument, f: Expr, x: Expr, start: Expr) -> bool:
        """By the mean value theorem on the segment from `start` to x, on which f is continuous and, inside, smooth."""
        region, least = self.region, substitute(f, {x: start})
        slope, smooth = differentiate(f, x)
        # Only a power with a varying exponent can be defined at an end, yet not continuous there.
        bases = all_of(*(lt(0, e.args[0]) for e in subterms(f) if e.op == "pow" and x in e.args[1].free))
        if not region.holds(all_of(definedness(start), definedness(least), bases, substitute(bases, {x: start}))):
            return False
        steep = self.strict and region.samples.sign(least) == 0
        argument.step("start from", eq(x, start))
        if (steep and not region.holds(ne(x, start))) or not self.shows(
            argument, least, None, self.strict and not steep, 1
        ):
            return False
        inner = _Sign(f, steep, region, self.depth, (start, *self.hints))
        for side, beyond in ((1, lt(start, x)), (-1, lt(x, start))):
            if region.holds(le(*beyond.args[::-1])):
                continue
            segment = self.segment(x, start, beyond)
            if not segment.holds(all_of(definedness(f), smooth)):
                return False
            argument.step(f"it must {'rise' if side > 0 else 'fall'} with {x} where", beyond)
            if not inner.shows(argument, spell(segment.algebra.normal(slope) * side), segment, cost=1):
                return False
            argument.conditions.update(segment.sides.conditions)
        argument.step("so, by the mean value theorem", self.statement)
        return True

    def segment(self, x: Expr, start: Expr, beyond: Expr) -> Region:
        """The facts that stay true as x moves towards `start`, without reaching it."""
        region, s = self.region, fresh("s")
        between = (lt(start, s), lt(s, x)) if beyond.args[0] is start else (lt(x, s), lt(s, start))
        kept = [fact for fact in region.facts if x not in fact.free or region.holds(substitute(fact, {x: s}), *between)]
        return Region((*kept, *conjuncts(definedness(start)), beyond), region.names, region.prove)
