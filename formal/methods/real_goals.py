"""A goal as a question about real variables alone, which is how the methods for inequalities read it."""

from collections.abc import Callable, Iterable
from fractions import Fraction
from functools import cache, lru_cache
from itertools import takewhile

from formal.kernel.certificates.primitives import READABLE, folded
from formal.kernel.evidence import Proof, Prove
from formal.kernel.goal import Goal
from formal.kernel.theorem import accept
from formal.language.build import all_of, any_of, build, eq, le, lt, ne, negate, rebuild
from formal.language.definedness import evident_sign, type_facts
from formal.language.substitution import canonical, replace, transform
from formal.language.tree import BOOL, FALSE, ONE, TRUE, ZERO, Expr, conjuncts, fresh, num, subterms, var, variables
from formal.methods.argument import Argument

PIECEWISE = frozenset(("abs", "min", "max", "sign", "if"))
_CONNECTIVES = frozenset(("true", "false", "not", "and", "or", "implies", "iff"))
_MOST_PIECES = 6


class TooManyCases(Exception):
    pass


def real_argument(goal: Goal, prove: Prove) -> Argument:
    """An argument for a goal that implies this one: every other term is a new variable, and types are among the facts.

    Facts that share no variable with the statement, even through other facts, are left out.
    """
    names: dict[Expr, Expr] = {}

    @cache
    def read(e: Expr) -> Expr:
        if e.op == "integer":
            return read(e.body)
        if e.op == "sqrt" and e.args[0].op == "pow" and e.args[0].args[1].value == 2:
            return build("abs", read(e.args[0].args[0]))
        known = e.op in READABLE or e.op in PIECEWISE or e.op in _CONNECTIVES or e.op in ("eq", "lt", "le")
        if known and all(arg.type.is_real or (arg.type == BOOL and e.op != "eq") for arg in e.args):
            return folded(rebuild(e, map(read, e.args)))
        return names.setdefault(canonical(e), fresh("u", e.type.base))

    # That a power of a negative number has a whole exponent is of no use here.
    wanted = [fact for fact in goal.facts if "floor" not in fact.ops or "floor" in goal.statement.ops]
    statement, facts = read(goal.statement), [read(fact) for fact in wanted]
    terms = {name: term for term, name in names.items() if name.type.is_real}
    quantified = "forall" in goal.ops or "entry" in goal.ops
    argument = Argument(goal, prove)
    for x in variables(statement, *facts):
        if x in terms:
            sign = evident_sign(terms[x])
            if sign != 1 and quantified and x in statement.free:
                sign = (
                    1
                    if argument.holds(lt(0, terms[x]))
                    else 0
                    if sign == 0 or argument.holds(le(0, terms[x]))
                    else None
                )
            facts += [] if sign is None else [(lt if sign else le)(0, x)]
        elif x.type.is_real:
            facts += conjuncts(type_facts(x))
    argument.goal = Goal(statement, connected(statement, (fact for fact in facts if fact.op != "var")))
    for x in argument.goal.variables:
        if x in terms:
            argument.step("write", eq(x, terms[x]))
    return argument


def nested(argument: Argument, goal: Goal, proof: Proof | None) -> bool:
    """Makes a subgoal that the method proved by its own means the next step, so that a report shows it indented."""
    return proof is not None and argument.uses(accept(goal, proof, argument.prove.textbook))


def untyped(e: Expr) -> Expr:
    """With plain real variables, which range over intervals and for which anything may be substituted."""
    return transform(e, lambda node: var(node.name) if node.op == "var" and node.type.is_real else node)


def connected(statement: Expr, facts: Iterable[Expr]) -> tuple[Expr, ...]:
    facts, reached, count = list(dict.fromkeys(facts)), set(statement.free), -1
    while count < len(reached):
        count = len(reached)
        reached.update(*(fact.free for fact in facts if not reached.isdisjoint(fact.free)))
    return tuple(fact for fact in facts if not reached.isdisjoint(fact.free))


def cases(term: Expr) -> list[tuple[Expr, Expr]]:
    """The conditions, of which one holds, and the value under each, of a piecewise term."""
    u, v = term.args[0], term.args[-1]
    if term.op == "abs":
        return [(le(0, u), u), (lt(u, 0), -u)]
    if term.op == "sign":
        return [(lt(0, u), ONE), (lt(u, 0), num(-1)), (eq(u, 0), ZERO)]
    if term.op == "if":
        return [(u, term.args[1]), (negate(u), v)]
    return [(le(u, v), u if term.op == "min" else v), (lt(v, u), v if term.op == "min" else u)]


def outermost_piece(e: Expr) -> Expr | None:
    """A piecewise subterm that lies inside no other, and so is defined wherever `e` is."""
    return next((term for term in subterms(e) if term.op in PIECEWISE), None)


@lru_cache(maxsize=4096)
def by_signs(formula: Expr, true: bool = True) -> Expr:
    """A formula of `and`, `or`, `lt` and `le`, with no piecewise term, that implies this truth value of `formula`."""
    op, args = formula.op, formula.args
    both, either = (all_of, any_of) if true else (any_of, all_of)
    if op == "not":
        return by_signs(args[0], not true)
    if op in ("and", "or"):
        return (both if op == "and" else either)(*(by_signs(arg, true) for arg in args))
    if op == "implies":
        return either(by_signs(args[0], not true), by_signs(args[1], true))
    if op == "iff":
        return by_signs(all_of(build("implies", *args), build("implies", *args[::-1])), true)
    if op == "eq":
        return by_signs(all_of(le(*args), le(*args[::-1])), true)
    if op not in ("lt", "le"):
        return TRUE if formula is (TRUE if true else FALSE) else FALSE
    if not true:
        return by_signs((le if op == "lt" else lt)(*args[::-1]))
    left, right = args
    if left.op == "abs":
        return by_signs(all_of(build(op, left.body, right), build(op, folded(-right), left.body)))
    if right.op == "abs":
        return by_signs(any_of(build(op, left, right.body), build(op, right.body, folded(-left))))
    if left.op in ("min", "max"):
        return by_signs((all_of if left.op == "max" else any_of)(*(build(op, u, right) for u in left.args)))
    if right.op in ("min", "max"):
        return by_signs((all_of if right.op == "min" else any_of)(*(build(op, left, u) for u in right.args)))
    piece = outermost_piece(formula)
    if piece is None:
        return lt(left, folded(right + 1)) if op == "le" and left.type.kind == right.type.kind == "int" else formula
    if sum(term.op in PIECEWISE for term in subterms(formula)) > _MOST_PIECES:
        raise TooManyCases
    return all_of(*(by_signs(any_of(negate(test), replace(formula, {piece: value}))) for test, value in cases(piece)))


def as_one_formula(goal: Goal) -> Expr:
    """That a fact fails or the statement holds, by signs, with the shallow parts first as they are quick to judge."""
    parts = [by_signs(fact, False) for fact in sorted(goal.facts, key=lambda fact: fact.depth)]
    flat = (inner for part in parts for inner in (part.args if part.op == "or" else [part]))
    return any_of(*flat, by_signs(goal.statement))


def known_of(holds: Callable[[Expr], bool], term: Expr, name: Expr) -> list[Expr]:
    """How `term` lies among -1, 0 and 1, as far as `holds` can tell, said of `name`."""
    found = []
    lower = [relation(c, name) for c in (-1, 0, 1) for relation in (le, lt)]
    upper = [relation(name, c) for c in (1, 0) for relation in (le, lt)]
    for ever_stronger in (lower, upper):
        found += list(takewhile(lambda bound: holds(replace(bound, {name: term})), ever_stronger))[-1:]
    return found + [ne(name, c) for c in (0, 1) if holds(ne(term, c))]


def summands(e: Expr, weight: Fraction = Fraction(1)) -> list[tuple[Fraction, Expr]]:
    """`e` as a sum of rational multiples of terms."""
    if e.op in ("add", "sub"):
        return summands(e.args[0], weight) + summands(e.args[1], weight if e.op == "add" else -weight)
    if e.op == "neg":
        return summands(e.body, -weight)
    if e.op in ("mul", "div") and e.args[1].value:
        return summands(e.args[0], weight * e.args[1].data if e.op == "mul" else weight / e.args[1].data)
    if e.op == "mul" and e.args[0].op == "num":
        return summands(e.args[1], weight * e.args[0].data)
    return [(weight, e)]
