"""Equations between Gaussian expectations that have no closed form."""

from formal.kernel.evidence import Proof, Prove
from formal.kernel.goal import Goal
from formal.language.build import add_all, build, eq
from formal.language.definedness import definedness
from formal.language.substitution import replace
from formal.language.tree import Expr, fresh, subterms
from formal.methods.algebra.setting import algebra_for, bounded
from formal.methods.argument import Argument
from formal.symbolic.algebra.entries import Entries
from formal.symbolic.algebra.forms import Form, Stuck, collect, term
from formal.symbolic.algebra.spelling import spell
from formal.symbolic.derivative import NoDerivative, differentiate
from formal.symbolic.differential import STANDARD_NORMAL, standardised
from formal.symbolic.growth import grows_slowly

_MOST_ROUNDS = 8


def _lowered(argument: Argument, entries: Entries, form: Form, z: Expr) -> Form:
    """Stein's identity, E[z g(z)] = E[g'(z)], on each term that has z as a factor."""
    (atom,), parts = entries.normal(z).atoms, []
    for monomial, c in form:
        k = dict(monomial).get(atom, 0)
        if k < 1 or k.denominator > 1:
            parts.append(spell(Form({monomial: c})))
            continue
        g = spell(term(c, {**dict(monomial), atom: k - 1}))
        try:
            slope, smooth = differentiate(g, z)
        except NoDerivative:
            raise Stuck from None
        if not (
            grows_slowly(g, z) and grows_slowly(slope, z) and argument.holds(definedness(g)) and argument.holds(smooth)
        ):
            raise Stuck
        parts.append(slope)
    return entries.normal(add_all(parts))


@bounded
def by_stein(goal: Goal, prove: Prove) -> Proof | None:
    """Takes the difference of the sides as one expectation over a standard normal, whose body then vanishes."""
    argument, z, (left, right) = Argument(goal, prove), fresh("z"), goal.statement.args
    means = [it for it in subterms(left, right) if it.op == "expect" and it.free <= goal.statement.free]
    means = [it for it in means if it.args[0].op == "normal" and it.bound[0].type.is_real and it.type.is_real]
    if not means or not left.type.is_real or not all(argument.holds(definedness(it)) for it in means):
        return None
    names = {it: fresh("m") for it in means}
    entries = algebra_for(Entries, argument, goal.statement)
    gap = entries.normal(replace(left - right, names))
    plain = {entries.normal(name) for name in names.values()}
    if any(monomial and Form({monomial: 1}) not in plain for monomial in collect(gap, *names.values())):
        return None
    body = replace(spell(gap), {name: standardised(it, z) for it, name in names.items()})
    if not argument.holds(definedness(body)):
        return None
    argument.step("by linearity, the difference of the sides is", build("expect", STANDARD_NORMAL, body, bound=(z,)))
    form = entries.normal(body)
    for _ in range(_MOST_ROUNDS):
        if argument.holds(eq(spell(form), 0)):
            argument.step("its body is 0")
            return argument.proof("Stein's identity")
        before, form = form, _lowered(argument, entries, form, z)
        if form == before:
            break
        argument.step("by Stein's identity", build("expect", STANDARD_NORMAL, spell(form), bound=(z,)))
    return None
