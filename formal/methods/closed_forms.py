"""Replacing derivatives, sums, integrals, limits and expectations by their closed forms, innermost first.

Each term is evaluated from the facts that hold at its place: those of the goal, the guards around it, and the range of
each binder around it. The rules themselves are listed in `methods.CLOSED_FORMS`.
"""

from dataclasses import replace

from formal.kernel.evidence import ClosedForm, Proof, Prove
from formal.kernel.goal import Goal
from formal.kernel.theorem import LOGIC
from formal.language import operations
from formal.language.build import (
    all_of,
    any_of,
    apply,
    between,
    build,
    convert,
    entry,
    eq,
    forall,
    implies,
    le,
    lt,
    ne,
    negate,
    rebuild,
)
from formal.language.definedness import definedness, has, scope, unguarded
from formal.language.substitution import rename, substitute, transform
from formal.language.tree import FALSE, INT, TRUE, Expr, fresh, subterms
from formal.methods.argument import Argument
from formal.symbolic.derivative import over_a_range

Where = tuple[Expr, ...]

ANALYSIS = operations.OPAQUE | {"sg"}
EVERYTHING = ANALYSIS | {"sum", "prod"}
# Built from these alone, a formula that is defined at a point is defined and continuous around it.
_CONTINUOUS = frozenset(
    "var num pi e add sub neg mul div exp log sin cos abs".split()
    + "norm scale matmul transpose inv det tr entry eye ones zeros".split()
)


def support(law: Expr, x: Expr) -> Expr:
    """Where a law has mass, or positive density."""
    if law.op == "categorical":
        return all_of(between(1, x, law.args[0].rows), lt(0, entry(law.args[0], x)))
    if law.op == "bernoulli":
        return any_of(all_of(eq(x, 1), lt(0, law.args[0])), all_of(eq(x, 0), lt(law.args[0], 1)))
    if law.op == "uniform":
        return all_of(lt(law.args[0], x), lt(x, law.args[1]))
    if law.op == "iid":
        i = fresh("i", INT)
        return forall([i], implies(between(1, i, law.args[1]), support(law.args[0], apply(x, i))))
    return TRUE


def _is_open(fact: Expr) -> bool:
    """Whether a fact that holds at a point holds all around it."""
    if fact.op == "forall":
        found = over_a_range(fact)
        return found is not None and _is_open(found[2])
    strict = fact if fact.op == "lt" else fact.args[0] if fact.op == "not" and fact.args[0].op == "eq" else None
    if strict is None or any(it.type.kind == "complex" for it in subterms(strict)):  # a logarithm jumps at its cut
        return False
    return all((side.type.is_real or side.type.is_array) and side.ops <= _CONTINUOUS for side in strict.args)


class Evaluation:
    def __init__(self, goal: Goal, prove: Prove, ops: frozenset[str]) -> None:
        self.goal, self.ops = goal, ops
        self.argument = Argument(goal, prove)
        self.methods: dict[str, None] = {}
        self.done: dict[tuple[Expr, Where, bool], Expr] = {}
        self.moved: list[Expr] = []  # the variables of the derivatives that were entered
        self.undefined = False  # a term outside every guard and binder was shown to be undefined

    def proof(self) -> Proof:
        return self.argument.proof(", ".join(self.methods) or LOGIC)

    def visit(self, e: Expr, where: Where = (), moving: bool = False) -> Expr:
        """`e`, evaluated as far as can be. `moving` is set inside a derivative, where `sg` matters."""
        if e.ops.isdisjoint(self.ops):
            return e
        key = (e, where, moving)
        if key not in self.done:
            self.done[key] = self._visit(e, where, moving)
        return self.done[key]

    def _visit(self, e: Expr, where: Where, moving: bool) -> Expr:
        if e.op == "sg" and not moving:
            return self.visit(e.body, where)
        if e.op == "defined":
            return self._definedness(e, where, moving)
        term = self._inside(e, where, moving)
        found = self._closed_form(term, where, moving)
        if found is None or found.value is None:
            self.undefined |= found is not None and not where and not moving
            return term
        # A sum of integers may have a closed form such as n (n + 1) / 2, which is whole without being typed so.
        return found.value if e.type.kind == "int" else convert(found.value, e.type)

    def _closed_form(self, term: Expr, where: Where, moving: bool) -> ClosedForm | None:
        if term.op not in self.ops:
            return None
        if moving and "sg" in term.ops and term.op not in operations.DERIVATIVES | {"expect"}:
            return None
        # To the provers sg(x) is x, which is not so as x moves: inside `sg`, a variable of its own stands for it.
        moved = [x for x in self.moved if x in term.free and term.op == "expect" and "sg" in term.ops]
        still = {x: fresh(x.name, x.type) for x in moved}
        if still:
            where = (*(_frozen(it, still) for it in where), *(substitute(it, still) for it in where))
            term = _frozen(term, still)
        found = self.argument.prove.by_rule(term, self.goal.showing(TRUE).assuming(*where))
        if found:
            self.argument.include(found.proof)
            self.methods[found.proof.method] = None
        if found and found.value and still:
            value = _frozen(found.value, {twin: x for x, twin in still.items()})
            return ClosedForm(substitute(value, {twin: build("sg", x) for x, twin in still.items()}), found.proof)
        return found

    def _inside(self, e: Expr, where: Where, moving: bool) -> Expr:
        """`e` with its arguments evaluated."""
        if e.op in ("and", "or", "implies", "if"):
            args: list[Expr] = []
            for arg in e.args:
                args.append(self.visit(arg, (*where, *_guards(e.op, args)), moving))
                decides = e.op in ("and", "or") or (e.op == "implies" and len(args) == 1)
                if decides and args[-1] is (TRUE if e.op == "or" else FALSE):
                    return FALSE if e.op == "and" else TRUE
            return rebuild(e, args)
        if not e.bound:
            return rebuild(e, [self.visit(arg, where, moving) for arg in e.args])
        if e.op in ("limit", "escape") and e.body.ops & (self.ops | {"apply"}) == {"diff"}:
            # The rule for limits differentiates by itself, and only near the target, where that is easier.
            return rebuild(e, (self.visit(e.args[0], where, moving), e.body))
        apart = rename(e)
        if e.op == "rec":
            args = [self.visit(arg, (TRUE,), moving) for arg in apart.args]
        else:
            args = [self.visit(arg, where, moving) for arg in apart.args[:-1]]
            inside = (*where, self._region(rebuild(apart, [*args, apart.body]), where))
            self.moved += apart.bound if e.op in operations.DERIVATIVES else ()
            args.append(self.visit(apart.body, inside, moving or e.op in operations.DERIVATIVES))
        return e if tuple(args) == apart.args else rebuild(apart, args)

    def _region(self, e: Expr, where: Where) -> Expr:
        """Where the body of a binder, whose variables are fresh, matters."""
        x, args = e.bound[0], tuple(map(unguarded, e.args[:-1]))
        if e.op in operations.FINITE or e.op in ("array", "series", "infinite_prod"):
            return scope(e)
        if e.op == "expect":
            return support(args[0], x)
        if e.op in ("limit", "escape"):
            if args[0].op == "inf":
                return lt(1, x) if args[0].data > 0 else lt(x, -1)
            return (ne(x, args[0]), lt(args[0], x), lt(x, args[0]))[e.data]
        if e.op == "integral":
            low, high = args
            if "inf" in (low.op, high.op):
                ordered = (low.op != "inf" or low.data < 0) and (high.op != "inf" or high.data > 0)
                return all_of(*(lt(a, b) for a, b in ((low, x), (x, high)) if ordered and "inf" not in (a.op, b.op)))
            forward = all_of(lt(low, x), lt(x, high))
            return (
                forward
                if self.argument.holds(le(low, high), *where)
                else any_of(forward, all_of(lt(high, x), lt(x, low)))
            )
        if e.op in operations.DERIVATIVES and args[0].op == "var":
            return self._neighbourhood(args[0], x, where)
        return TRUE

    def _neighbourhood(self, point: Expr, x: Expr, where: Where) -> Expr:
        facts = list(self.goal.assuming(*where).facts)
        if has(point, "positive"):
            facts.append(lt(0, point))
        elif has(point, "invertible"):
            facts.append(lt(0, build("det", point)) if has(point, "spd") else ne(build("det", point), 0))
        near = [fact for fact in facts if point in fact.free and _is_open(fact) and point.type.kind == x.type.kind]
        return all_of(*(substitute(fact, {point: x}) for fact in near))

    def _definedness(self, atom: Expr, where: Where, moving: bool) -> Expr:
        term = atom.body
        if atom in self.goal.facts:
            return TRUE
        if term.op not in operations.OPAQUE:
            return atom
        if "given" in term.ops and not self._guards_hold(rename(term), where):
            return atom
        term = self._inside(unguarded(term), where, moving)
        found = self._closed_form(term, where, moving)
        return build("defined", term) if found is None else FALSE if found.value is None else TRUE

    def _guards_hold(self, term: Expr, where: Where) -> bool:
        """Whether the `given` conditions in a term hold wherever it reads them, so that they may be dropped."""
        outside = all_of(*map(definedness, term.args[:-1]))
        if not self.argument.holds(outside, *where):
            return False
        inside = self.goal.showing(definedness(term.body)).assuming(*where, self._region(term, where))
        # A limit needs them only near its target, which `calculus.existence` can show when they fail further away.
        prove = self.argument.prove
        theorem = prove.quickly(inside) if term.op in ("limit", "escape") else prove(inside)
        if theorem:
            self.argument.conditions[theorem] = None
        return theorem is not None


def _frozen(e: Expr, values: dict[Expr, Expr]) -> Expr:
    """`e` with other values for some fresh variables, inside each `sg` alone."""
    return transform(e, lambda node: substitute(node, values) if node.op == "sg" else node)


def _guards(op: str, before: list[Expr]) -> Where:
    """What holds when the next argument of a connective is read."""
    if op == "if":
        return () if not before else (before[0],) if len(before) == 1 else (negate(before[0]),)
    return tuple(negate(arg) if op == "or" else arg for arg in before)


def _evaluated(goal: Goal, prove: Prove, ops: frozenset[str], facts_too: bool) -> Proof | None:
    evaluation = Evaluation(goal, prove, ops)
    statement = evaluation.visit(goal.statement)
    facts = [fact if "defined" in fact.ops or not facts_too else evaluation.visit(fact) for fact in goal.facts]
    learnt = [new for old, new in zip(goal.facts, facts, strict=True) if new is not old and new not in goal.facts]
    if statement is goal.statement and not learnt:
        return None
    if statement is not TRUE:
        if statement is not goal.statement:
            evaluation.argument.step("it remains to show", statement)
        kept = tuple(old for old, new in zip(goal.facts, facts, strict=True) if new is old)
        if not evaluation.argument.uses(prove(replace(goal, statement=statement, facts=kept).assuming(*learnt))):
            return None
    return evaluation.proof()


def evaluate(goal: Goal, prove: Prove) -> Proof | None:
    return _evaluated(goal, prove, ANALYSIS, facts_too=False)


def evaluate_all(goal: Goal, prove: Prove) -> Proof | None:
    """Also finite sums and products, and also in the facts."""
    return _evaluated(goal, prove, EVERYTHING, facts_too=True)


def closed_form(term: Expr, goal: Goal, prove: Prove) -> ClosedForm | None:
    evaluation = Evaluation(goal, prove, EVERYTHING)
    value = evaluation.visit(term)
    if evaluation.undefined:
        return ClosedForm(None, evaluation.proof())
    if value is term or not evaluation.argument.holds(definedness(value)):
        return None
    return ClosedForm(value, evaluation.proof())
