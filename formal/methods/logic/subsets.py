"""Sums over subsets: listed sets written out, and nested sums through a lemma about any summand."""

from collections.abc import Iterator
from functools import partial

from formal.kernel.evidence import Proof, Prove
from formal.kernel.goal import Goal
from formal.language.build import all_of, apply, build, empty_set, eq, forall, function_type, implies, negate, rebuild
from formal.language.definedness import definedness
from formal.language.substitution import canonical, instantiate, rename, replace, substitute, transform
from formal.language.tree import REAL, Expr, fresh, num, subterms
from formal.methods.argument import Argument
from formal.symbolic import unrolling

_MAX_ELEMENTS = 5


def written_out(goal: Goal, prove: Prove) -> Proof | None:
    """Sums and products over a set whose elements are listed, and shown to differ, term by term."""
    argument = Argument(goal, prove)

    def rule(e: Expr) -> Expr:
        if e.op in (*unrolling.OVER_SETS, "card") and e.args[0].op == "set" and len(e.args[0].args) <= _MAX_ELEMENTS:
            if e.op == "card" and not e.args[0].args:
                return num(0)
            for condition, value in unrolling.ways(e) if e.args[0].free <= goal.statement.free else ():
                if argument.holds(condition):
                    return unrolling.outside_definitions(unrolling.tidy(value), rule)
        return e

    statement = unrolling.tidy(unrolling.outside_definitions(unrolling.apart(goal.statement), rule))
    if canonical(statement) is canonical(unrolling.tidy(goal.statement)):
        return None
    argument.step("term by term, this is", statement)
    return argument.proof("expansion") if argument.uses(prove.where_defined(goal.showing(statement))) else None


def _unguarded(total: Expr, argument: Argument) -> Expr:
    """A sum that treats the empty set apart, as a sum that does not and a correction."""
    inner = rename(total)
    (part,), body, nothing = inner.bound, inner.body, empty_set(inner.bound[0].type.parts[0])
    if body.op != "if" or not total.type.is_real:
        return total
    within, is_empty = build("subset", part, inner.args[0]), eq(part, nothing)
    for test, usual in ((body.args[0], body.args[1]), (negate(body.args[0]), body.args[2])):
        if argument.holds(all_of(build("iff", test, negate(is_empty)), definedness(usual)), within):
            at_empty = instantiate(inner, nothing) - substitute(usual, {part: nothing})
            return rebuild(inner, (inner.args[0], usual)) + at_empty
    return total


def _summands(outer: Expr) -> Iterator[tuple[Expr, Expr]]:
    """Each inner sum's variable, with the largest part of its term that involves a function and that variable alone."""
    for inner in subterms(outer.body):
        if inner.op == "sum_subsets" and inner.args[0] is outer.bound[0]:
            for e in subterms(inner.body):
                if e.type.is_real and "apply" in e.ops and e.free - outer.free == {inner.bound[0]}:
                    yield inner.bound[0], e
                    break


def _swapped(old: Expr, new: Expr, e: Expr) -> Expr:
    return new if e is old else e


def by_any_summand(goal: Goal, prove: Prove) -> Proof | None:
    """An induction on a set changes the summand of an inner sum, and so needs the statement for every summand.

    That a nested sum collapses to the summand at the whole set is only a guess, until that induction proves it.
    """
    argument = Argument(goal, prove)
    statement = unrolling.apart(goal.statement)
    for outer in (e for e in unrolling.open_subterms(statement) if e.op == "sum_subsets"):
        plain = _unguarded(outer, argument)
        nested = plain if plain is outer else plain.args[0]
        for part, summand in _summands(nested):
            f, whole = fresh("F", function_type(part.type, REAL)), fresh("A", part.type)
            general = transform(nested, partial(_swapped, summand, apply(f, part)))
            general = replace(general, {nested.args[0]: whole})
            lemma = eq(general, apply(f, whole))
            if "sg" in summand.ops or not argument.holds(
                all_of(
                    definedness(nested.args[0]),
                    forall([part], implies(build("subset", part, nested.args[0]), definedness(summand))),
                )
            ):
                continue
            argument.step("for any summand", lemma)
            if not argument.uses(prove(Goal(lemma, induction=whole))):
                return None
            value = substitute(summand, {part: nested.args[0]})
            rest = replace(statement, {outer: value if plain is outer else value + plain.args[1]})
            argument.step("so it remains to show", rest)
            return argument.proof("induction") if argument.uses(prove.where_defined(goal.showing(rest))) else None
    return None
