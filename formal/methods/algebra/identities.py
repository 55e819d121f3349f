"""Equations, by bringing both sides to a normal form."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice, product

from formal.kernel.evidence import Proof, Prove, Theorem
from formal.kernel.goal import Goal
from formal.language.build import between, build, entry, eq, le, negate, zero_like
from formal.language.definedness import definedness, type_facts
from formal.language.sizes import size
from formal.language.substitution import substitute
from formal.language.tree import FALSE, INT, ONE, Expr, fresh, num, subterms
from formal.methods.algebra.setting import WHOLE, algebra_for, bounded, depth, kinds_for, substituted
from formal.methods.argument import Argument
from formal.symbolic.algebra.entries import Entries, general_index
from formal.symbolic.algebra.folds import with_tidy_indices
from formal.symbolic.algebra.forms import Form, Stuck
from formal.symbolic.algebra.letters import Matrix, spell_word
from formal.symbolic.algebra.merging import merged
from formal.symbolic.algebra.spelling import spell
from formal.symbolic.algebra.vanishing import vanishes
from formal.symbolic.algebra.words import Words

_ROUNDS_OF_COMPLETION = (4, 8, 16, 32)
_MOST_CASES = 7  # nested distinctions
_MOST_ENTRIES = 64
_MOST_PARTS = 5
_LONGEST_SHOWN = 40  # terms of a normal form that a step still prints


_PARTS = {
    **dict.fromkeys(("prod", "prod_in"), "take the product factor by factor, adding the exponents"),
    **dict.fromkeys(("sum", "sum_in"), "split the sum, and take out what does not depend on its index"),
    "exp": "expand the exponent",
    "log": "split the logarithm",
    "det": "by the rules for determinants",
    "tr": "by linearity, and as a trace is cyclic",
}


def _parts(e: Expr) -> Iterator[Expr]:
    """The terms and factors of a side that a reader would not expand in passing."""
    if e.op in ("add", "sub", "neg", "mul", "div", "scale"):
        yield from (part for arg in e.args for part in _parts(arg))
    elif e.op in _PARTS and e.type.is_number and e.depth > 4:
        yield e


def _show_forms(argument: Argument, algebra: Entries | Words, forms: Sequence[Form | Matrix]) -> None:
    if depth():
        return  # nobody reads the steps of a side condition
    for fact in algebra.used:
        argument.step("by assumption", fact)
    for lead, rest in algebra.identities.used.items() if isinstance(algebra, Words) else ():
        if len(lead) != 2 or lead[0].inverse is not lead[1]:
            word = spell_word(lead, ONE)
            argument.step("from the inverses and the assumptions", eq(word, Matrix(word.type.sizes, rest).spelt()))
    sides = argument.goal.statement.args
    for part in islice(dict.fromkeys(it for side in sides for it in _parts(side) if it is not side), _MOST_PARTS):
        scalar = algebra.normal(part)
        if len(scalar) <= _LONGEST_SHOWN and str(spell(scalar)) != str(part):
            argument.step(_PARTS[part.op], eq(part, spell(scalar)))
    if forms[0].terms == forms[1].terms and len(forms[0].terms) <= _LONGEST_SHOWN:
        argument.step(
            "expanded, with like terms collected, both sides are",
            forms[0].spelt() if isinstance(forms[0], Matrix) else spell(forms[0]),
        )
        return
    for name, side, form in zip(("left", "right"), argument.goal.statement.args, forms, strict=True):
        if len(form.terms) <= _LONGEST_SHOWN:
            normal = form.spelt() if isinstance(form, Matrix) else spell(form)
            if str(normal) != str(side):
                argument.step(f"expand the {name} side and collect terms", eq(side, normal))
    same, waves = forms[0].terms == forms[1].terms, not argument.goal.statement.ops.isdisjoint(("sin", "cos", "tan"))
    reason = (
        "by Euler's formula" if waves else "by the assumptions" if algebra.relations else "over a common denominator"
    )
    argument.step("the two sides agree term by term" if same else f"{reason}, their difference is 0")


def _by_words(argument: Argument, thorough: bool, splits: dict[Expr, None]) -> Proof | Expr:
    """A proof, or else what is left to show."""
    statement = argument.goal.statement
    words = algebra_for(Words, argument, statement)
    rounds = [*(_ROUNDS_OF_COMPLETION if thorough else _ROUNDS_OF_COMPLETION[:1])]
    first = True
    while True:
        if statement.args[0].type.is_array:
            matrices = [words.matrix(side) for side in statement.args]
            gap = matrices[0] - matrices[1]
            forms: Sequence[Form | Matrix] = matrices
            done, rest = all(vanishes(words, c) for _, c in gap), gap.spelt
        else:
            forms = numbers = [words.normal(side) for side in statement.args]
            done, rest = vanishes(words, numbers[0] - numbers[1]), lambda: spell(numbers[0] - numbers[1])  # noqa: B023
        if done:
            _show_forms(argument, words, forms)
            return argument.proof("matrix normal form")
        # Forms that were found before the last rule was known are found again.
        if not (rounds and words.identities.rules and (words.complete(rounds.pop(0)) or first)):
            splits.update(words.splits)
            return eq(rest(), zero_like(statement.args[0].type))
        first = False


def entry_goals(goal: Goal) -> list[Goal]:
    """An equation of arrays, as one for the general entry, or one for each entry if they are few."""
    left, right = goal.statement.args
    counts = [n.value for n in left.type.sizes]
    if counts[0] and counts[1] and counts[0] * counts[1] <= _MOST_ENTRIES:
        places = product(*(range(1, int(n) + 1) for n in counts if n))
        return [goal.showing(eq(entry(left, num(i), num(j)), entry(right, num(i), num(j)))) for i, j in places]
    i, j, region = general_index(left)
    return [goal.showing(eq(entry(left, i, j), entry(right, i, j))).assuming(region)]


def _sub(argument: Argument, goal: Goal, thorough: bool, cases: int, kinds: tuple[type, ...] = ()) -> bool:
    proof = _identity(Argument(goal, argument.prove), thorough, cases, kinds)
    return argument.uses(Theorem(goal, proof) if proof else None)


def _by_entries(argument: Argument, thorough: bool, cases: int, splits: dict[Expr, None]) -> Proof | None:
    goal = argument.goal
    if goal.statement.args[0].type.is_array:
        argument.step("compare the two sides entry by entry")
        done = all(_sub(argument, it, thorough, cases, (Entries,)) for it in entry_goals(goal))
        return argument.proof("index normal form") if done else None
    entries = algebra_for(Entries, argument, goal.statement)
    forms = [entries.normal(side) for side in goal.statement.args]
    name = (
        "index normal form"
        if not goal.statement.ops.isdisjoint(("entry", "sum", "prod", "tr", "norm"))
        else "normal form"
    )
    if vanishes(entries, forms[0] - forms[1]):
        _show_forms(argument, entries, forms)
        return argument.proof(name)
    present = {atom.data for atom in (forms[0] - forms[1]).atoms if isinstance(atom.data, Expr)}
    splits.update(dict.fromkeys(sorted(entries.splits, key=lambda it: it not in present)))
    for i, high, body in islice(merged(entries, forms[0] - forms[1]), 3) if thorough and cases else ():
        given = [eq(*(entry(side, i) for side in it.args)) for it in entries.array_facts if _is_column(it.body, high)]
        termwise = goal.showing(eq(spell(body), 0)).assuming(between(1, i, high), *given)
        hard = given or any(atom.kind not in ("other", "sum", "exp") and i in atom.expr.free for atom in body.atoms)
        attempt = Argument(goal, argument.prove)
        attempt.step("write the difference of the two sides as one sum", build("sum", 1, high, spell(body), bound=(i,)))
        if (
            hard
            and attempt.holds(definedness(spell(body)), between(1, i, high))
            and _sub(attempt, termwise, True, cases - 1, (Entries,))
        ):
            argument.include(attempt.proof(name))
            return argument.proof(name)
    left_over = [atom.expr for atom in (forms[0] - forms[1]).atoms]
    return _counted_from_end(argument, left_over, cases, (Entries,)) if thorough and cases else None


def _is_column(a: Expr, rows: Expr) -> bool:
    return a.type.is_vector and a.rows is rows


def _counted_from_end(argument: Argument, terms: list[Expr], cases: int, kinds: tuple[type, ...]) -> Proof | None:
    """Products up to k - 1 and up to k are unrelated atoms, as are sums of arrays, until m + 1 is put for k."""
    goal = argument.goal
    ends = {size(it.args[1]) for it in subterms(*terms) if it.op == "prod" or (it.op == "sum" and it.type.is_array)}
    sizes = frozenset().union(*(it.type.free for it in subterms(goal.statement, *goal.facts)))
    k = next((x for x in goal.variables if x in ends and size(x - 1) in ends and x not in sizes), None)
    if k is None:
        return None
    values = {k: fresh("m", INT) + 1}
    statement, *facts = (
        with_tidy_indices(substitute(it, values)) for it in (goal.statement, type_facts(k), *goal.facts)
    )
    argument.step("so that the last terms stand apart, write", eq(k, values[k]))
    shown = _sub(argument, Goal(statement, tuple(dict.fromkeys(facts)), goal.lemmas), True, cases - 1, kinds)
    return argument.proof("index normal form") if shown else None


def _by_cases(
    argument: Argument, splits: dict[Expr, None], thorough: bool, cases: int, kinds: tuple[type, ...]
) -> Proof | None:
    goal = argument.goal
    for condition in splits:
        undecided = condition not in goal.facts and negate(condition) not in goal.facts
        if undecided and condition.free <= {*goal.variables} and argument.holds(definedness(condition)):
            for case in (condition, negate(condition)):
                argument.step("in the case", case)
                branch = goal.assuming(case)
                if not (
                    _sub(argument, branch, thorough, cases - 1, kinds)
                    or argument.uses(argument.prove.quickly(branch.showing(FALSE)))
                ):
                    return None
            return argument.proof("cases")
    return None


def _identity(start: Argument, thorough: bool, cases: int, kinds: tuple[type, ...] = ()) -> Proof | None:
    goal, splits = start.goal, dict[Expr, None]()
    if thorough and cases and not goal.statement.ops.isdisjoint(WHOLE):
        attempt = Argument(goal, start.prove)
        attempt.include(start.proof(""))
        if proof := _counted_from_end(attempt, [goal.statement], cases, kinds):
            return proof
    for kind in kinds or kinds_for(goal.statement):
        argument = Argument(goal, start.prove)
        argument.include(start.proof(""))
        with suppress(Stuck):
            if kind is Entries:
                found: Proof | Expr | None = _by_entries(argument, thorough, cases, splits)
            else:
                found = _by_words(argument, thorough, splits)
            if isinstance(found, Proof):
                return found
            if found and not goal.statement.ops.isdisjoint(WHOLE) and "table" not in found.ops:
                # Inverses have now cancelled where they can, and the entries may do the rest.
                start.include(argument.proof(""))
                start.step("expand both sides; it remains to show", found)
                goal = goal.showing(found)
    return _by_cases(start, splits, thorough, cases, kinds) if cases else None


@bounded
def at_once(goal: Goal, prove: Prove) -> Proof | None:
    return _identity(substituted(Argument(goal, prove)), thorough=False, cases=0)


@bounded
def thoroughly(goal: Goal, prove: Prove) -> Proof | None:
    """Also completes the relations between inverses, distinguishes cases, and compares sums term by term."""
    return _identity(substituted(Argument(goal, prove)), thorough=True, cases=_MOST_CASES)


@bounded
def by_squares(goal: Goal, prove: Prove) -> Proof | None:
    """An equation of lengths, by their squares."""
    argument = Argument(goal, prove)
    if not all(argument.holds(le(0, side)) for side in goal.statement.args):
        return None
    squared = eq(*(side**2 for side in goal.statement.args))
    argument.step("square both sides, of which neither is negative", squared)
    return argument.proof("normal form") if _sub(argument, goal.showing(squared), True, _MOST_CASES) else None


def by_entries(goal: Goal, prove: Prove) -> Proof | None:
    """Hands the entries of an equation of arrays to all the other methods."""
    argument = Argument(goal, prove)
    argument.step("compare the two sides entry by entry")
    return (
        argument.proof("entries") if all(argument.uses(prove.where_defined(it)) for it in entry_goals(goal)) else None
    )
