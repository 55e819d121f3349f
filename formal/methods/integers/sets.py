"""Sets that a condition defines, `forall x. x in S <=> P`: their members are found, and the list is shown complete."""

from contextlib import suppress
from itertools import combinations, islice, pairwise, starmap
from weakref import WeakKeyDictionary

from formal.kernel.certificates.cofactors import Ring, atoms_of
from formal.kernel.evidence import Proof, Prove
from formal.kernel.goal import Goal
from formal.language.build import add_all, all_of, build, empty_set, eq, lt, multiply_all, ne
from formal.language.definedness import definedness
from formal.language.substitution import canonical, instantiate, rename, substitute, transform
from formal.language.tree import TRUE, Expr, Type, conjuncts, fresh, num
from formal.methods.argument import Argument
from formal.methods.integers import roots
from formal.methods.integers.constraints import opened
from formal.methods.integers.enumeration import Enumeration, Unbounded
from formal.methods.integers.polynomials import univariate
from formal.methods.structure import introduce
from formal.values import truth
from formal.values.folding import folded

_MAX_MEMBERS = 5000
_Members = tuple[list[Expr], list[Expr]]
_SOLVED: WeakKeyDictionary[Prove, dict[Expr, tuple[_Members, Proof]]] = WeakKeyDictionary()


def comprehension(fact: Expr) -> tuple[Expr, Expr, Expr] | None:
    """S, x and P, if the fact defines a set of numbers."""
    if fact.op != "forall" or fact.body.op != "iff" or not fact.bound[0].type.is_number:
        return None
    fact = rename(fact)
    (x,) = fact.bound
    for test, condition in (fact.body.args, fact.body.args[::-1]):
        if test.op == "in" and test.args[0] is x and not (s := test.args[1]).free - {s}:
            # The fact must speak of all that a variable set may hold.
            covers = s.op == "set" or x.type in (s.type.parts[0], s.type.parts[0].base)
            return (s, x, condition) if covers and x not in s.free else None
    return None


def written(members: list[Expr], type: Type) -> Expr:
    return build("set", *members) if members else empty_set(type)


def whole_members(x: Expr, condition: Expr) -> list[Expr] | None:
    """A guess, which takes for granted any bound that it needs."""
    with suppress(Unbounded):
        found = list(islice(Enumeration().solutions(list(opened(condition)), {}), _MAX_MEMBERS))
        if len(found) < _MAX_MEMBERS and all(x in point for point in found):
            return [num(k) for k in sorted({point[x] for point in found})]
    return None


def _complex_members(argument: Argument, x: Expr, condition: Expr) -> _Members | None:
    """A polynomial without repeated factors has as many complex roots as its degree."""
    if condition.op != "eq" or atoms_of(*condition.args) != [x] or definedness(condition) is not TRUE:
        return None
    p = univariate(Ring([x]).numerator(condition.args[0] - condition.args[1]), 0)
    count = p.degree() - p.gcd(p.derivative()).degree() if p else _MAX_MEMBERS
    if count > 60:
        return None
    members = [fresh("z", x.type) for _ in range(count)]
    argument.step(f"by the fundamental theorem of algebra there are {count} distinct solutions of", condition)
    return members, [*(substitute(condition, {x: z}) for z in members), *starmap(ne, combinations(members, 2))]


def _members(argument: Argument, x: Expr, condition: Expr) -> _Members | None:
    """The distinct values at which a closed condition holds, and what is known of those that cannot be written."""
    if x.type.kind == "int":
        members = whole_members(x, condition)
        if members is None:
            return None
        is_member = build("in", x, written(members, x.type))
        argument.step(f"solve for {x}", build("iff", condition, is_member))
        ways = (Goal(is_member).assuming(condition), Goal(condition).assuming(is_member))
        return (members, []) if all(argument.uses(argument.prove(way)) for way in ways) else None
    if x.type.kind == "complex":
        return _complex_members(argument, x, condition)
    found = roots.confined(argument, x, list(opened(condition)) if "exists" not in condition.ops else [condition])
    if found is None or not all(truth(lt(a.high, b.low)) for a, b in pairwise(found)):
        return None
    if not all(roots.is_solution(argument, root, x, condition) for root in found):
        return None
    unnamed = [root for root in found if root.low is not root.high]
    facts = [e for r in unnamed for e in (r.place(r.value), eq(substitute(r.zero, {x: r.value}), 0))]
    return [root.value for root in found], facts + [ne(a.value, b.value) for a, b in combinations(unnamed, 2)]


def _solved(argument: Argument, x: Expr, condition: Expr) -> _Members | None:
    """The same, found once for a claim: the proof, the refutation and the test of its assumptions all ask."""
    known = _SOLVED.setdefault(argument.prove, {})
    key = canonical(build("fun", folded(condition), bound=(x,)))
    if key not in known:
        inner = Argument(Goal(TRUE), argument.prove)
        if (found := _members(inner, x, condition)) is None:
            return None
        known[key] = found, inner.proof("solving")
    argument.include(known[key][1])
    return known[key][0]


def is_listed(goal: Goal, prove: Prove) -> Proof | None:
    """Shows `forall x. x in {…} <=> P`."""
    s, x, condition = comprehension(goal.statement) or (None, None, None)
    argument = Argument(goal, prove)
    if s and x and condition and (found := _solved(argument, x, condition)):
        if truth(eq(s, written(found[0], x.type))) is False:
            return None
        if set(map(folded, s.args)) == set(map(folded, found[0])):
            return argument.proof("solving")
    return introduce(goal, prove)


def _put_in(e: Expr, s: Expr, members: list[Expr]) -> Expr:
    """Since the members are distinct, counts and sums can be written out."""
    listing = written(members, s.type.parts[0])

    def rule(node: Expr) -> Expr:
        if node.op == "card" and node.args[0] is listing:
            return num(len(members))
        if node.op in ("sum_in", "prod_in") and node.args[0] is listing and node.type.is_number and len(members) < 50:
            return (add_all if node.op == "sum_in" else multiply_all)(instantiate(node, m) for m in members)
        return node

    return transform(substitute(e, {s: listing}), rule)


def by_members(goal: Goal, prove: Prove) -> Proof | None:
    """For a set that a fact defines, or one that is to be shown to exist."""
    statement, is_sought = goal.statement, goal.statement.op == "exists" and goal.statement.bound[0].type.kind == "set"
    body = rename(statement) if is_sought else statement
    equations = (fact.args for fact in goal.facts if fact.op == "eq" and fact.args[0].type.is_number)
    fixed = {y: value for y, value in equations if y.op == "var" and not value.free and y.type.kind == "int"}
    for fact in conjuncts(body.body) if is_sought else goal.facts:
        s, x, condition = comprehension(fact) or (None, None, None)
        condition = condition and substitute(condition, fixed)
        if not (s and x and condition) or condition.free != {x} or s.op != "var":
            continue
        if is_sought and (s not in body.bound or x.type != s.type.parts[0]):
            continue
        argument = Argument(goal, prove)
        if not (found := _solved(argument, x, condition)):
            return None
        members, known = found
        argument.step("so", eq(s, written(members, x.type)))
        wanted = all_of(*(part for part in conjuncts(body.body) if part is not fact)) if is_sought else statement
        facts = tuple(_put_in(other, s, members) for other in goal.facts if other is not fact)
        rest = Goal(_put_in(wanted, s, members), facts, goal.lemmas).assuming(*known)
        if truth(rest.statement) is False and not facts:
            return None
        theorem = prove(rest) if is_sought else prove.where_defined(rest)
        return argument.proof("solving") if argument.uses(theorem) else None
    return None
