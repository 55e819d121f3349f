"""Claims in the core operations that methods see: as goals, and as lemmas to cite."""

from collections.abc import Iterable
from functools import cache

from formal.kernel.goal import Goal, Lemma
from formal.language.build import all_of, build
from formal.language.claims import Claim
from formal.language.lowering import conditions, lower
from formal.language.tree import TRUE, Expr, conjuncts, variables


def facts_of(statements: Iterable[Expr]) -> tuple[Expr, ...]:
    """What it is for each of these to be defined and true."""
    parts = (part for e in statements for whole in (conditions(e), lower(e)) for part in conjuncts(whole))
    return Goal(TRUE).assuming(*parts).facts


def statement_of(claim: Claim) -> Expr:
    """All the `show` lines as one formula."""
    shown = [line.statement for line in claim.lines if line.kind == "show"]
    return build("and", *shown) if len(shown) > 1 else shown[0] if shown else TRUE


def goal_of(claim: Claim) -> Goal:
    return Goal(lower(statement_of(claim)), facts_of(it.statement for it in claim.assumptions))


def lemma_of(claim: Claim) -> Lemma:
    parts = (part for it in claim.assumptions for part in (conditions(it.statement), lower(it.statement)))
    hypotheses, statement = tuple(conjuncts(all_of(*parts))), lower(statement_of(claim))
    return Lemma(claim.name, tuple(variables(statement, *hypotheses)), hypotheses, statement, claim.is_textbook)


@cache
def textbook_lemmas() -> tuple[Lemma, ...]:
    from formal.language.reader import bundled, read_path

    claims = [claim for path in sorted(bundled().glob("textbook/*.claims")) for claim in read_path(path)]
    return tuple(lemma_of(claim) for claim in claims if claim.is_textbook)
