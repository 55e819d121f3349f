"""Inequalities with arrays and sums: take normal forms, name what is left of the arrays, and ask about the numbers."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

from formal.kernel.evidence import Proof, Prove
from formal.kernel.goal import Goal
from formal.language import operations
from formal.language.build import build, rebuild
from formal.language.definedness import definedness, type_facts
from formal.language.substitution import substitute
from formal.language.tree import INT, NONNEG, POSITIVE, REAL, TRUE, Expr, conjuncts, fresh, subterms, variables
from formal.methods.algebra import setting
from formal.methods.algebra.bounds import Bound, Bounds, inner
from formal.methods.algebra.setting import algebra_for, bounded, kinds_for, related, substituted
from formal.methods.argument import Argument
from formal.methods.search import plausible
from formal.runtime import clock
from formal.symbolic.algebra.entries import Entries
from formal.symbolic.algebra.forms import Form, Stuck
from formal.symbolic.algebra.spelling import spell
from formal.symbolic.algebra.words import Words
from formal.symbolic.derivative import over_a_range

_CONNECTIVES = frozenset("not and or implies iff".split())
_PLAIN = operations.NUMBERS | _CONNECTIVES | frozenset("eq lt le if true false forall exists apply entry".split())
_TEXTBOOK = {
    "determinant_bounds": "the bounds on determinants",
    "rank_bounds": "the bounds on ranks",
    "operator_norm": "the bounds on the spectral norm",
}


def is_plain(e: Expr) -> bool:
    """Whether the methods for numbers can read `e` as it is."""
    return e.ops <= _PLAIN and all(it.args[0].type.is_number for it in subterms(e) if it.op == "eq")


def gap_of(algebra: Entries | Words, comparison: Expr) -> Form:
    """The right side less the left; for arrays, the squared length of that."""
    left, right = comparison.args
    if left.type.is_array:
        return algebra.normal(inner(right - left, right - left))
    return algebra.normal(right) - algebra.normal(left)


def sign_of(algebra: Entries | Words, form: Form) -> int | None:
    """1 if a form or its factors show that it is positive, 0 if they show that it is not negative."""
    sign = algebra.evident_sign(form)
    if sign is None and len(form) < 60:
        c, powers = algebra.factors(form)
        return algebra.evident_sign(Form({tuple(powers.items()): c} if c else {}))
    return sign


class Abstraction:
    """Formulas in normal form, with a new variable for each atom that is not plain."""

    def __init__(self, algebra: Entries | Words) -> None:
        self.algebra = algebra
        self.names: dict[Expr, Expr] = {}

    def formula(self, e: Expr) -> Expr:
        if e.op in _CONNECTIVES:
            with self.algebra.within(guarded=e.op != "not"):
                return rebuild(e, map(self.formula, e.args))
        if e.op not in ("eq", "lt", "le") or not all(it.type.is_real or it.type.is_array for it in e.args):
            if not is_plain(e):
                raise Stuck
            return e
        return build(e.op, 0, self._named(spell(gap_of(self.algebra, e))))

    def _named(self, e: Expr) -> Expr:
        if is_plain(e):
            return e
        if e.op in _PLAIN and e.op not in ("entry", "apply") and not e.bound and not e.args[0].type.is_array:
            return rebuild(e, map(self._named, e.args))
        if not e.type.is_real:
            raise Stuck
        if e not in self.names:
            atom = next((it for it in self.algebra.atoms.values() if it.expr is e), None)
            sign = self.algebra.evident(atom) if atom else None
            self.names[e] = fresh("q", INT if e.type.kind == "int" else {1: POSITIVE, 0: NONNEG, None: REAL}[sign])
        return self.names[e]

    def each(self, bounds: Iterable[Bound], argument: Argument) -> Iterator[tuple[str, Expr, Expr]]:
        for rule, bound in bounds:
            with suppress(Stuck):
                if setting.ask(argument, definedness(bound)):
                    yield rule, bound, self.formula(bound)


def with_facts(goal: Goal, facts: list[Expr], prove: Prove) -> Goal:
    """Adds facts that are true, each once it is shown to be defined: a normal form may have dropped what made it so."""
    for _ in range(2):
        waiting = []
        for fact in dict.fromkeys(facts):
            condition = definedness(fact)
            if (
                condition is TRUE
                or set(conjuncts(condition)) <= set(goal.facts)
                or prove.quickly(goal.showing(condition))
            ):
                goal = goal.assuming(fact)
            else:
                waiting.append(fact)
        facts = waiting if len(waiting) < len(facts) else []
    return goal


def _at_the_indices(algebra: Entries | Words, statement: Expr, facts: list[Expr]) -> list[Expr]:
    """What the facts about every entry of a product say at the indices of the statement."""
    ranges = (over_a_range(it) for it in facts if it.op == "forall" and "matmul" in it.ops)
    places = [k for k in variables(statement) if k.type.kind == "int"]
    return [
        substitute(body, {indices[0]: k})
        for indices, region, body in filter(None, ranges)
        for k in places
        if len(indices) == 1 and all(map(algebra.linearly, conjuncts(substitute(region, {indices[0]: k}))))
    ]


def _by_abstraction(argument: Argument, algebra: Entries | Words, depth: int) -> Proof | None:
    goal, prove = argument.goal, argument.prove
    facts = [it for it in related(goal, goal.statement) if "defined" not in it.ops]
    facts += _at_the_indices(algebra, goal.statement, facts)
    if isinstance(algebra, Words):
        for fact in (goal.statement, *facts):
            with suppress(Stuck):
                Abstraction(algebra).formula(fact)
        algebra.complete(8 * (1 + depth))
    abstraction = Abstraction(algebra)
    statement = abstraction.formula(goal.statement)
    known = [it for it in facts if is_plain(it)]
    eliminated = [type_facts(atom.expr) for atom in algebra.rules if atom.expr.op == "var"]
    for fact in (it for it in (*facts, *eliminated) if not it.bound and (algebra.rules or not is_plain(it))):
        with suppress(Stuck):
            known.append(abstraction.formula(fact))
    if not abstraction.names and statement.ops == goal.statement.ops and all(map(is_plain, facts)):
        return None
    seen = set(abstraction.names.values())
    found = list(abstraction.each(_bounds(Bounds(argument, [goal.statement, *facts]), algebra, goal, depth), argument))
    # A bound that brings in other numbers than those of the goal seldom helps.
    new = set(abstraction.names.values()) - seen
    found = [it for it in found if len(new & it[2].free) <= (1, 2, 9)[depth] or it[0] in _TEXTBOOK]
    numeric = with_facts(Goal(statement), [*known, *(formula for *_, formula in found)], prove)
    theorem = prove.quickly(numeric) or (depth == 1 and clock.within(clock.remaining() / 3, lambda: prove(numeric)))
    if not theorem:
        return None
    found = _needed(found, numeric, prove) if depth else found
    for rule, bound, _ in found:
        argument.step(f"by {_TEXTBOOK[rule]}" if rule in _TEXTBOOK else rule, bound)
        argument.textbook += [rule] if rule in _TEXTBOOK else []
    for term, name in abstraction.names.items():
        if name in statement.free or any(name in formula.free for *_, formula in found):
            argument.step("write", build("eq", name, term))
    argument.step("once expanded, it remains to show", statement)
    argument.uses(theorem)
    return argument.proof("order")


def _needed(found: list[tuple[str, Expr, Expr]], numeric: Goal, prove: Prove) -> list[tuple[str, Expr, Expr]]:
    """The bounds of the one rule that is enough, if one is, so that a reader need not wade through the rest."""
    for rule in dict.fromkeys(it[0] for it in found) if len(found) > 6 else ():
        others = {part for it in found if it[0] != rule for part in conjuncts(it[2])}
        if prove.quickly(Goal(numeric.statement, tuple(fact for fact in numeric.facts if fact not in others))):
            return [it for it in found if it[0] == rule]
    return found


def _bounds(bounds: Bounds, algebra: Entries | Words, goal: Goal, depth: int) -> Iterator[Bound]:
    bounds.look_at(*(it.expr for it in algebra.atoms.values() if it.expr.op == "det"))
    yield from bounds.of_matrices()
    sums = [it.expr for it in algebra.atoms.values() if it.kind == "sum" and it.expr.free <= bounds.variables]
    yield from bounds.of_sums(sums if depth else []) if not setting.depth() else ()
    vectors = bounds.vectors()
    if depth == 2 and isinstance(algebra, Words) and goal.statement.op in ("lt", "le"):
        vectors = bounds.differences(algebra, gap_of(algebra, goal.statement))
    yield from bounds.of_forms(vectors)
    yield from bounds.of_ranks()
    if depth == 1:
        yield from bounds.cauchy_schwarz(vectors)
        yield from bounds.of_dual_forms(vectors)
        yield from bounds.of_operator_norms()
        yield from bounds.of_determinants()
        if isinstance(algebra, Entries):
            yield from [*bounds.of_products_of_sums(algebra), *bounds.jensen(algebra)]


def _evidently(argument: Argument, algebra: Entries | Words) -> bool:
    statement = argument.goal.statement
    comparison = statement.body if statement.op == "not" and statement.body.op == "eq" else statement
    if (
        statement.op == "eq"
        or comparison.op not in ("eq", "lt", "le")
        or comparison.args[0].type.kind not in ("int", "real")
    ):
        return False
    gap = gap_of(algebra, comparison)
    signs = [sign_of(algebra, gap), *([sign_of(algebra, -gap)] if statement.op == "not" else [])]
    if 1 in signs or (statement.op == "le" and 0 in signs):
        argument.step(
            "expand: each term and factor has a known sign",
            build("eq", comparison.args[1] - comparison.args[0], spell(gap)),
        )
        return True
    return False


def _order(goal: Goal, prove: Prove, depth: int) -> Proof | None:
    start = substituted(Argument(goal, prove))
    everything = build("and", start.goal.statement, *related(start.goal, start.goal.statement))
    for kind in kinds_for(everything if is_plain(start.goal.statement) else start.goal.statement):
        argument = Argument(start.goal, prove)
        argument.include(start.proof(""))
        with suppress(Stuck):
            algebra = algebra_for(kind, argument, everything)
            if _evidently(argument, algebra):
                return argument.proof("signs")
            if (
                (depth < 2 or kind is Words)
                and setting.depth() < 2
                and plausible(goal)
                and (proof := _by_abstraction(argument, algebra, depth))
            ):
                return proof
    return None


@bounded
def by_signs(goal: Goal, prove: Prove) -> Proof | None:
    return None if setting.depth() and is_plain(goal.statement) else _order(goal, prove, 0)


@bounded
def by_inequalities(goal: Goal, prove: Prove) -> Proof | None:
    """Also with the inequalities of Cauchy–Schwarz and Jensen, and with every method for the numbers."""
    return _order(goal, prove, 1)


@bounded
def by_squares(goal: Goal, prove: Prove) -> Proof | None:
    """As a combination of the quadratic forms of sums and differences of the vectors in the normal form."""
    return _order(goal, prove, 2)
