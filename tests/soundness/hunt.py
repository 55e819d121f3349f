"""Looks for a false claim that the methods prove, and for a place where lowering and the evaluator disagree.

    python -m tests.soundness.hunt 1000000 --first 5000 --topic matrices

The test suite runs the same checks on a few claims, or on as many as FORMAL_RANDOM_CLAIMS says.
"""

import argparse
import sys
from collections import Counter
from itertools import cycle, islice
from unittest.mock import patch

from formal.kernel.goal import Goal, Question
from formal.kernel.theorem import proved
from formal.language.build import build
from formal.language.lowering import conditions, lower
from formal.language.tree import FALSE, TRUE, allow_deep_trees
from formal.methods import search
from formal.methods.search import Search
from formal.methods.search.problem import Problem
from formal.methods.search.proposers import samples
from formal.methods.search.workshop import Workshop
from formal.prover.lemmas import facts_of
from formal.prover.schedule import Prover
from formal.runtime import clock
from formal.values import Undefined, Unknown, compiled
from tests.soundness.random_claims import LAWS, random_claim, random_term

TOPICS = (*LAWS, "closed forms")


def searched(question, further):
    """With no prover, so that only the evaluator confirms."""
    found = Search(question)
    found.quick()
    if further and not found.refuted:
        clock.within(0.1, found.thorough)
    return found


def attempt(work, seconds):
    """The methods may not ask the search whether a goal is worth trying."""
    with patch.object(search, "_is_plausible", lambda *_: True):
        return clock.within(seconds, work)


def steps(theorem):
    lines = (f"{'  ' * depth}{step.rule}: {step.formula}" for depth, step in proved(theorem).derivation.steps)
    return "\n".join((f"yet {theorem.proof.method} proves {theorem.goal.statement}:", *lines))


def check_claim(text, claim, seconds):
    assumptions, statement = tuple(it.statement for it in claim.assumptions), claim.lines[-1].statement
    goal, prover = Goal(lower(statement), facts_of(assumptions)), Prover()
    condition = conditions(statement)
    defined = attempt(lambda: prover.where_defined(goal.showing(condition), is_condition=True), seconds / 2)
    true = attempt(lambda: prover.where_defined(goal.assuming(condition)), seconds)
    found = searched(Question(claim.variables, assumptions, statement), further=true)
    assert not (true and found.refuted), f"{found.refuted.witness}\n{text}\n{steps(true)}"
    assert not (defined and found.undefined), f"{found.undefined.witness}\n{text}\n{steps(defined)}"
    if assumptions and found.satisfied:
        absurd = attempt(lambda: prover.quickly(goal.showing(FALSE)), seconds / 4)
        assert not absurd, f"a point meets the assumptions\n{text}\n{steps(absurd)}"
    return "proved" if true and defined else "faulted" if found.refuted or found.undefined else "open"


def check_closed_form(text, claim, seconds):
    term = lower(claim.lines[-1].statement)
    form = attempt(lambda: Prover().closed_form(term, Goal(TRUE)), seconds)
    if form is None or form.value is term:
        return "open"
    if form.value is None:
        statement = build("not", build("defined", term))
    else:
        statement = build("implies", build("defined", term), build("eq", term, form.value))
    found = searched(Question(claim.variables, (), statement), further=True)
    fault = found.refuted or found.undefined
    assert not fault, f"{form.proof.method} gives {form.value}, but {fault.witness}\n{text}"
    return "proved"


def _outcome(problem, e, scope):
    """None where the evaluator cannot be sure."""
    run = problem.run()
    try:
        value = run.do(compiled(e), scope)
    except Undefined:
        value = "undefined"
    except Unknown:
        return None
    return None if run.guessed and not e.ops.isdisjoint(("forall", "exists")) else value


def check_lowering(text, claim):
    """The number of points at which the statement, its conditions and its core form could all be compared."""
    statement, compared = claim.lines[-1].statement, 0
    problem = Problem(Question(claim.variables, (), build("or", statement, FALSE)))
    for candidate in filter(None, islice(samples(Workshop(problem)), 6)):
        value, defined = (_outcome(problem, e, candidate.values) for e in (statement, conditions(statement)))
        if value is not None and defined is not None:
            assert defined is (value != "undefined"), f"{value}, yet conditions are {defined} at {candidate}\n{text}"
            core = _outcome(problem, lower(statement), candidate.values) if defined else value
            assert core in (value, None), f"{value}, but {core} when lowered, at {candidate}\n{text}"
            compared += 1
    return compared


def check(topic, seed, seconds):
    allow_deep_trees()
    if topic == "closed forms":
        return check_closed_form(*random_term(seed), seconds)
    text, claim = random_claim(topic, seed)
    check_lowering(text, claim)
    return check_claim(text, claim, seconds)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("claims", type=int)
    parser.add_argument("--first", type=int, default=0, help="the first seed, so that processes can share the work")
    parser.add_argument("--topic", choices=TOPICS, action="append")
    parser.add_argument("--seconds", type=float, default=0.5, help="for each proof")
    options, counts = parser.parse_args(), Counter()
    for seed, topic in zip(range(options.first, options.first + options.claims), cycle(options.topic or TOPICS)):
        try:
            counts[check(topic, seed, options.seconds)] += 1
        except Exception as error:
            counts["FAILED"] += 1
            print(f"{topic}, seed {seed}: {type(error).__name__}: {error}\n", flush=True)
        if counts.total() % 100 == 0:
            print(dict(counts), flush=True)
    print(dict(counts))
    return int("FAILED" in counts)


if __name__ == "__main__":
    sys.exit(main())
