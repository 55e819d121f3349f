"""First-order linear recurrences in closed form.

If h(t) = A(t) h(t - 1) + b(t), then h(T) = A(T)...A(1) h(0) + the sum over j of A(T)...A(j + 1) b(j), by induction.
A(t) may be a number, a matrix on either side, or a factor for each entry; it and b(t) may hold other recurrences.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace as changed

from formal.kernel.evidence import Proof, Prove
from formal.kernel.goal import Goal
from formal.language import operations
from formal.language.build import apply, array, build, entry, eq, ite, le, over, zero_like
from formal.language.definedness import definedness
from formal.language.sizes import size
from formal.language.substitution import canonical, instantiate, replace, substitute, transform, unroll
from formal.language.tree import ONE, Expr, fresh, num, subterms, variables
from formal.methods.algebra.calculus import linear_map
from formal.methods.algebra.setting import algebra_for, bounded
from formal.methods.argument import Argument
from formal.methods.search import plausible
from formal.symbolic.algebra.entries import Entries, general_index
from formal.symbolic.algebra.folds import with_tidy_indices
from formal.symbolic.algebra.forms import ONE_FORM, Form, Stuck, collect
from formal.symbolic.algebra.letters import Matrix
from formal.symbolic.algebra.spelling import spell, spell_term
from formal.symbolic.algebra.words import Words
from formal.symbolic.unrolling import is_call, open_subterms, outside_definitions

# (first, last, y): what the steps from first to last make of y, if nothing is added on the way.
Carry = Callable[[Expr, Expr, Expr], Expr]


_SOLVED = "the recurrence is linear, so by induction"
_BENT = operations.ANALYTIC | {"max", "min", "abs"}
_PRODUCTS = ("prod", "matpow", "expm")


def _at(e: Expr, t: Expr) -> Callable[[Expr], Expr]:
    return lambda k: substitute(e, {t: k})


def _times(entries: Entries | Words, factor: Form, t: Expr) -> Carry:
    """The product of a factor over some steps. Its part g(t - 1) / g(t) telescopes."""
    rest, g = entries.cancel(factor), ONE
    with suppress(Stuck):
        for atom, k in entries.factors(rest)[1].items() if rest else ():
            if k < 0 and t in atom.expr.free:
                part = spell_term(((atom, -k),))
                shorter = entries.cancel(rest * entries.normal(part / _at(part, t)(size(t - 1))))
                if len(entries.factors(shorter)[1]) < len(entries.factors(rest)[1]) - 1:
                    rest, g = shorter, part if g is ONE else g * part

    def carry(first: Expr, last: Expr, it: Expr) -> Expr:
        it = it if g is ONE else _at(g, t)(size(first - 1)) / _at(g, t)(last) * it
        return it if rest == ONE_FORM else over("prod", first, last, _at(spell(rest), t)) * it

    return carry


def _carries(argument: Argument, step: Expr, y: Expr, t: Expr) -> Iterator[Carry]:
    """Guesses at the part of a step that is linear in the old state y."""
    linear = step - substitute(step, {y: zero_like(y.type)})
    if not y.type.is_array:
        entries = algebra_for(Entries, argument, linear)
        yield _times(entries, entries.normal(substitute(linear, {y: ONE})), t)
        return
    with suppress(Stuck):
        words = algebra_for(Words, argument, linear)
        letter, image = words.letter("other", y), words.matrix(linear)
        if set(image.terms) <= {(letter,)}:
            yield _times(words, image.terms.get((letter,), Form.of(0)), t)
        elif argument.goal.statement.free and not any(
            it.type.is_array and it.op in _PRODUCTS for it in subterms(argument.goal.statement)
        ):
            pass  # products of matrices would have nothing to cancel against, and induction does better
        elif not y.type.is_vector and all(word[:1] == (letter,) for word in image.terms):
            right = Matrix((y.columns, y.columns), {word[1:]: c for word, c in image}).spelt()
            yield lambda first, last, it: it * over("prod", first, last, _at(right, t))
        else:
            rows = {word[:-1]: c for word, c in image if word[-1:] == (letter,)}
            left = linear_map(words, linear, y) if y.type.is_vector else Matrix((y.rows, y.rows), rows).spelt()
            yield lambda first, last, it: over("prod", first, last, lambda k: _at(left, t)(first + last - k)) * it
    i, j, region = general_index(y)
    entries = algebra_for(Entries, argument, linear)
    with entries.within(region):
        gate = spell(sum(collect(entries.normal(entry(linear, i, j)), y).values(), Form.of(0)))

    def entrywise(first: Expr, last: Expr, it: Expr) -> Expr:
        def element(k: Expr, l: Expr) -> Expr:
            here = substitute(gate, {old: new for old, new in ((i, k), (j, l)) if old is not ONE})
            return over("prod", first, last, _at(here, t)) * entry(it, k, l)

        return array(y.rows, y.columns, element)

    yield entrywise


def _solution(argument: Argument, rec: Expr) -> Expr | None:
    """A function that equals `rec` wherever that is defined."""
    rec = with_tidy_indices(rec)  # or its own calls, once tidied, would be of another function
    parameters = [fresh(it.name, it.type) for it in rec.args[rec.data].bound]
    if (
        len(parameters) != 1
        or parameters[0].type.refinement not in ("nat", "dim")
        or rec.type.parts[-1].kind not in ("real", "int", "array")
    ):
        return None
    (t,), start = parameters, num(int(parameters[0].type.refinement == "dim"))
    body = with_tidy_indices(unroll(apply(rec, t)))
    if body.op != "if":
        return None
    later = le(start + 1, t)
    inside = Argument(argument.goal.assuming(later), argument.prove)
    if argument.holds(substitute(body.args[0], {t: start})) and inside.holds(build("not", body.args[0])):
        first, step = body.args[1:]
    elif argument.holds(build("not", substitute(body.args[0], {t: start}))) and inside.holds(body.args[0]):
        step, first = body.args[1:]
    else:
        return None
    y = fresh("y", rec.type.parts[-1].base)
    step = replace(step, {apply(rec, size(t - 1)): y})
    if any((it.op == "apply" and it.args[0] is rec) or (it.op in _BENT and y in it.free) for it in subterms(step)):
        return None
    inside = Argument(inside.goal.assuming(definedness(step)), argument.prove)
    added = substitute(step, {y: zero_like(y.type)})
    for carry in _carries(inside, step, y, t):
        if _is_linear(carry, y, t) and inside.holds(eq(step, carry(t, t, y) + added)):
            argument.include(inside.proof(""))
            terms = over("sum", size(start + 1), t, lambda j: carry(j + 1, t, _at(added, t)(j)), "j")  # noqa: B023
            initial = substitute(first, {t: start})
            whole = carry(size(start + 1), t, initial) + terms
            if "div" in (empty := carry(size(start + 1), start, y)).ops and not argument.holds(definedness(empty)):
                whole = ite(le(t, start), initial, whole)
            return build("fun", whole, bound=(t,))
    return None


def _is_linear(carry: Carry, y: Expr, t: Expr) -> bool:
    return y not in carry(t, t, fresh("z", y.type)).free


def _put_in(e: Expr, rec: Expr, function: Expr) -> Expr:
    def rule(node: Expr) -> Expr:
        called = node.op == "apply" and node.args[0].op == "rec" and canonical(node.args[0]) is canonical(rec)
        return instantiate(function, node.args[1]) if called else node

    return transform(e, rule)


def solved(argument: Argument, e: Expr) -> Expr:
    """`e` with each linear recurrence in closed form."""
    tried, free = set(), e.free
    while waiting := [it for it in subterms(e) if it.op == "rec" and canonical(it) not in tried and it.free <= free]:
        tried.add(canonical(waiting[0]))
        with suppress(Stuck):
            if function := _solution(argument, waiting[0]):
                argument.step(_SOLVED, eq(apply(waiting[0], *function.bound), function.body))
                e = _put_in(e, waiting[0], function)
    return e


@bounded
def by_solving(goal: Goal, prove: Prove) -> Proof | None:
    argument = Argument(goal, prove)
    statement = solved(argument, goal.statement)
    # Quotients of running sums telescope, but not in the normal form: induction does better there.
    if statement is goal.statement or any(
        it.op == "prod" and {"div", "sum"} <= it.body.ops for it in subterms(statement)
    ):
        return None
    return argument.proof("linear recurrence") if argument.uses(prove(changed(goal, statement=statement))) else None


@bounded
def by_solving_the_inner(goal: Goal, prove: Prove) -> Proof | None:
    """A recurrence that feeds another, or is read a chunk at a time, is solved; the other is left to induction."""
    argument, statement = Argument(goal, prove), goal.statement
    recs = [it for it in subterms(statement) if it.op == "rec" and it.free <= statement.free]
    strided = [it.args[0] for it in open_subterms(statement) if is_call(it) and "mul" in it.args[1].ops]
    for rec in (it for it in recs if it in strided or any(it is not other and it in subterms(other) for other in recs)):
        with suppress(Stuck):
            if function := _solution(argument, rec):
                argument.step(_SOLVED, eq(apply(rec, *function.bound), function.body))
                statement = _put_in(statement, rec, function)
    counters = variables(*(it.args[1] for it in open_subterms(statement) if is_call(it)))
    if statement is goal.statement or not counters:
        return None
    shown = argument.uses(prove(changed(goal, statement=statement, induction=counters[0])))
    return argument.proof("linear recurrence") if shown else None


def by_generalising(goal: Goal, prove: Prove) -> Proof | None:
    """To read the state at t with the key at t, induction needs the claim for any key."""
    argument, statement = Argument(goal, prove), goal.statement
    terms = list(open_subterms(statement))
    counters = set(variables(*(it.args[1] for it in terms if is_call(it))))
    members = [it for it in terms if it.op == "apply" and it.args[0].op == "var" and counters.issuperset(it.args[1:])]
    names = {it: fresh(it.args[0].name, it.type) for it in members if it.type.is_array or it.type.is_real}
    general = outside_definitions(statement, lambda it: names.get(it, it))
    if general is statement or not plausible(goal.showing(general)):
        return None
    for member, name in names.items():
        argument.step("it holds with any value in place of this one", eq(name, member))
    return argument.proof("generalisation") if argument.shows(general) else None
