"""A permutation matrix reorders the terms of a sum, and so leaves it alone."""

from contextlib import suppress
from functools import partial

from formal.kernel.evidence import Proof, Prove
from formal.kernel.goal import Goal
from formal.language.build import between, build, entry, eq, ite
from formal.language.definedness import has
from formal.language.substitution import replace
from formal.language.tree import INT, Expr, fresh, subterms
from formal.methods.algebra.identities import entry_goals
from formal.methods.algebra.setting import ask, bounded
from formal.methods.argument import Argument
from formal.symbolic.algebra.entries import Entries, general_index
from formal.symbolic.algebra.field import Oracle
from formal.symbolic.algebra.forms import Form, Monomial, Stuck
from formal.symbolic.algebra.spelling import spell, spell_term
from formal.symbolic.algebra.vanishing import vanishes


class _Permuted(Entries):
    """Entries, where P[i, j] is 1 if j = s(i) and else 0, for a bijection s of 1..n."""

    def __init__(self, facts: tuple[Expr, ...], oracle: Oracle, p: Expr) -> None:
        super().__init__(facts, oracle)
        self.p, self.s = p, fresh("s", build("fun", p.rows, bound=(fresh("i", INT),)).type)

    def _of_entry(self, e: Expr) -> Form:
        if e.args[0] is not self.p:
            return super()._of_entry(e)
        return self.normal(ite(eq(build("apply", self.s, e.args[1]), e.args[2]), 1, 0))

    def _images(self, e: Expr) -> list[Expr]:
        return [it for it in subterms(e) if it.op == "apply" and it.args[0] is self.s]

    def linearly(self, condition: Expr) -> bool:
        with self.within(*(between(1, it, self.p.rows) for it in self._images(condition))):
            return super().linearly(condition)

    def _comparison(self, op: str, form: Form) -> Form:
        calls = [atom.expr for atom in form.atoms if atom.expr in self._images(atom.expr)]
        if (
            op == "eq"
            and len(calls) == 2
            and form in (self.normal(calls[0] - calls[1]), self.normal(calls[1] - calls[0]))
        ):
            return self.truth(eq(calls[0].args[1], calls[1].args[1]))
        return super()._comparison(op, form)

    def _sum(self, monomial: Monomial, i: Expr, low: Expr, high: Expr) -> Form:
        j, image = fresh("j", INT), build("apply", self.s, i)
        body = replace(spell_term(monomial), {image: j})
        if low.value == 1 and high is self.p.rows and j in body.free and i not in body.free:
            return self.normal(build("sum", low, high, body, bound=(j,)))
        return super()._sum(monomial, i, low, high)


def _says_zero_or_one(argument: Argument, fact: Expr, p: Expr) -> bool:
    if fact.op != "eq" or fact.args[0].type.base != p.type.base:
        return False
    entries, (i, j, region) = Entries(argument.goal.facts, partial(ask, argument)), general_index(p)
    with entries.within(region):
        gap = entries.normal(entry(fact.args[0] - fact.args[1], i, j))
        wanted = entries.normal(entry(p, i, j) ** 2 - entry(p, i, j))
    return gap in (wanted, -wanted)


@bounded
def by_reordering(goal: Goal, prove: Prove) -> Proof | None:
    argument, statement = Argument(goal, prove), goal.statement
    for p in (x for x in goal.variables if has(x, "orthogonal") and x in statement.free):
        if not (has(p, "permutation") or any(_says_zero_or_one(argument, fact, p) for fact in goal.facts)):
            continue
        with suppress(Stuck):
            for part in entry_goals(goal) if statement.args[0].type.is_array else [goal]:
                inner = Argument(part, prove)
                algebra = _Permuted(part.facts, partial(ask, inner), p)
                forms = [algebra.normal(side) for side in part.statement.args]
                if not vanishes(algebra, forms[0] - forms[1]):
                    raise Stuck
                argument.include(inner.proof(""))
            argument.step(
                f"{p} permutes indices by some {algebra.s}; with sums reordered by it, each side is", spell(forms[1])
            )
            return argument.proof("permutation")
    return None
