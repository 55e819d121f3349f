"""Facts that define a function, `forall x. f(x) = …`, put in for it: also under sums, integrals and derivatives."""

from collections.abc import Iterator
from typing import NamedTuple

from formal.kernel.evidence import Proof, Prove
from formal.kernel.goal import Goal
from formal.language.build import convert
from formal.language.definedness import definedness
from formal.language.substitution import substitute, transform
from formal.language.tree import Expr, subterms
from formal.methods.argument import Argument
from formal.symbolic.unrolling import apart, opened


class _Definition(NamedTuple):
    fact: Expr
    function: Expr
    parameters: tuple[Expr, ...]
    value: Expr


def _definitions(goal: Goal) -> Iterator[_Definition]:
    for fact in goal.facts:
        bound, body = opened(fact, "forall")
        if not bound or body.op not in ("eq", "iff"):
            continue
        for call, value in (body.args, body.args[::-1]):
            if call.op != "apply" or call.args[0].op != "var" or call.args[0] in (*value.free, *bound):
                continue
            f, *args = call.args
            # The equation must cover the whole domain.
            covers = len(set(args)) == len(args) == len(bound) and set(args) == set(bound)
            if covers and tuple(x.type for x in args) == f.type.parts[:-1] and "sg" not in value.ops:
                yield _Definition(fact, f, tuple(args), value)
                break


def _put_in(e: Expr, definition: _Definition) -> Expr:
    """Defined and equal wherever `e` is defined. It is `e` itself if a part asks what is defined, and could tell."""
    _, f, parameters, value = definition

    def is_call(node: Expr) -> bool:
        return node.op == "apply" and node.args[0] is f

    def rule(node: Expr) -> Expr:
        if not is_call(node):
            return node
        return convert(substitute(value, dict(zip(parameters, node.args[1:], strict=True))), node.type)

    if "rec" in e.ops or not any(map(is_call, subterms(e))):
        return e
    if not e.ops.isdisjoint(("defined", "exists", "escape")):
        calls = (node for node in subterms(e) if is_call(node))
        if any(x.type.refinement for x in parameters) or any(definedness(call).op != "true" for call in calls):
            return e
    return transform(apart(e), rule)


def unfold(goal: Goal, prove: Prove) -> Proof | None:
    for definition in _definitions(goal):
        before = (goal.statement, *(fact for fact in goal.facts if fact is not definition.fact))
        statement, *facts = after = tuple(_put_in(e, definition) for e in before)
        if after != before:
            argument = Argument(goal, prove)
            argument.step("put in the definition", definition.fact)
            kept = (definition.fact,) * any(definition.function in e.free for e in after)
            rest = Goal(statement, kept, goal.lemmas, goal.induction).assuming(*facts)
            return argument.proof("definitions") if argument.uses(prove.where_defined(rest)) else None
    return None
