"""From a proof to a theorem, and from theorems and confirmed points to a verdict.

The kernel checks every certificate and every citation. That a method's subgoals imply its goal is the word of that
method, as is a step of Z3; `basis` names them all.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Protocol

from formal.kernel.evidence import Proof, Step, Theorem
from formal.kernel.goal import Goal, Lemma
from formal.kernel.result import Basis, Derivation, Outcome, Witness

LOGIC = "logic"  # the method of steps that only take a formula apart


class Fault(Exception):
    """Our own error: a certificate that does not check, or evidence that contradicts other evidence."""


class Counterexample(Protocol):
    """What `witness.judge` confirms."""

    @property
    def witness(self) -> Witness: ...

    @property
    def premises(self) -> tuple[Theorem, ...]: ...


def accept(goal: Goal, proof: Proof, textbook: Callable[[], tuple[Lemma, ...]]) -> Theorem:
    check(goal, proof, textbook)
    return Theorem(goal, proof)


def check(goal: Goal, proof: Proof, textbook: Callable[[], tuple[Lemma, ...]]) -> None:
    if not all(certificate.check() for certificate in proof.certificates):
        raise Fault(f"a certificate of {proof.method} does not check")
    unknown = {*proof.lemmas, *proof.textbook} - {lemma.name for lemma in goal.lemmas}
    if unknown and unknown - {lemma.name for lemma in textbook()}:
        raise Fault(f"{proof.method} cites {', '.join(sorted(unknown))}, which it was not given")


def defined_and_true(goal: Goal, defined: Theorem | None, true_where_defined: Theorem) -> Theorem:
    """The two halves of a goal as one theorem. `defined` is None if there was nothing to show."""
    proof = true_where_defined.proof
    return Theorem(goal, replace(proof, conditions=(defined, *proof.conditions)) if defined else proof)


def _proofs(theorems: tuple[Theorem, ...], conditions: bool) -> Iterator[Theorem]:
    seen, stack = set(), list(reversed(theorems))
    while stack:
        theorem = stack.pop()
        if theorem not in seen:
            seen.add(theorem)
            yield theorem
            below = (*theorem.proof.steps, *(theorem.proof.conditions if conditions else ()))
            stack.extend(part for part in reversed(below) if isinstance(part, Theorem))


def basis(*theorems: Theorem) -> Basis:
    every = list(_proofs(theorems, conditions=True))
    proofs = [theorem.proof for theorem in every]
    trusted = {lemma.name for theorem in every for lemma in theorem.goal.lemmas if lemma.is_textbook}
    textbook = {name for proof in proofs for name in (*proof.textbook, *trusted.intersection(proof.lemmas))}
    return Basis(
        claims=tuple(sorted({name for proof in proofs for name in proof.lemmas} - textbook)),
        textbook=tuple(sorted(textbook)),
        solvers=tuple(sorted({name for proof in proofs for name in proof.solvers})),
        procedures=tuple(
            sorted({name for p in proofs for name in p.method.split(", ") if name not in p.solvers} - {LOGIC})
        ),
    )


def _steps(theorem: Theorem, depth: int, seen: set[Theorem]) -> Iterator[tuple[int, Step]]:
    parts = theorem.proof.steps
    for position, part in enumerate(parts):
        if isinstance(part, Step):
            yield depth, part
        elif part in seen:
            yield depth, Step("shown above", part.goal.statement)
        else:
            seen.add(part)
            before = parts[position - 1] if position else None
            stated = len(parts) == 1 or (isinstance(before, Step) and before.formula is part.goal.statement)
            if not stated:
                yield depth, Step("to show", part.goal.statement)
            yield from _steps(part, depth + (not stated or position < len(parts) - 1), seen)


def derivation(*theorems: Theorem) -> Derivation:
    return Derivation(tuple(_steps(Theorem(theorems[0].goal, Proof(LOGIC, theorems)), 0, set())) if theorems else ())


def _by(verdict: Outcome, *theorems: Theorem) -> Outcome:
    methods = dict.fromkeys(theorem.proof.method for theorem in _proofs(theorems, conditions=False))
    names = ", ".join(
        [
            *dict.fromkeys(
                name for it in (verdict.method, *methods) for name in it.split(", ") if name not in ("", LOGIC)
            )
        ][:4]
    )
    return replace(verdict, method=names or LOGIC, derivation=derivation(*theorems), basis=basis(*theorems))


def proved(*theorems: Theorem) -> Outcome:
    return _by(Outcome(None, "proved"), *theorems)


def verdict(
    *,
    contradiction: Theorem | None,
    refuted: Counterexample | None,
    undefined: Counterexample | None,
    proof: tuple[Theorem, ...],
    satisfied: bool,
) -> Outcome:
    """The first verdict that the evidence establishes. `satisfied`: some point was found to meet the assumptions."""
    counterexample = refuted or undefined
    if contradiction and (satisfied or counterexample):
        raise Fault(f"{contradiction.proof.method} finds the assumptions contradictory, yet a point meets them")
    if proof and counterexample:
        raise Fault(f"{proved(*proof).method} proves the goal, yet it fails at {counterexample.witness.values}")
    if contradiction:
        return _by(Outcome(None, "vacuous"), contradiction)
    if counterexample:
        found = Outcome(None, "refuted" if refuted else "undefined", "counterexample", witness=counterexample.witness)
        return _by(found, *counterexample.premises)
    return proved(*proof) if proof else Outcome(None, "unknown")
