"""A goal about one symmetric matrix, in a basis of its eigenvectors."""

from formal.kernel.evidence import Proof, Prove
from formal.kernel.goal import Goal
from formal.language.build import array_type, between, build, entry, eq, forall, implies, le, lt, rebuild
from formal.language.definedness import has
from formal.language.substitution import substitute
from formal.language.tree import INT, TRUE, Expr, fresh
from formal.methods.algebra.order import with_facts
from formal.methods.algebra.setting import algebra_for, bounded
from formal.methods.argument import Argument
from formal.symbolic.algebra.entries import Entries
from formal.symbolic.algebra.spelling import spell
from formal.symbolic.algebra.words import Words

_SAME_IN_EVERY_BASIS = frozenset("not and or implies iff eq lt le is_psd is_spd".split())


def _turned(words: Words, e: Expr, q: Expr) -> Expr:
    """A formula in normal form, with each matrix and vector in it written in the basis q."""
    if e.type.kind == "bool":
        if q not in e.free or e.op not in _SAME_IN_EVERY_BASIS:
            return e
        with words.within(guarded=e.op in ("and", "or", "implies")):
            return rebuild(e, (_turned(words, arg, q) for arg in e.args))
    if not e.type.is_array:
        return spell(words.normal(e)) if e.type.is_real else e
    e = q.T * e if e.rows is q.rows else e
    return words.matrix(e * q if e.columns is q.rows else e).spelt()


def _of_diagonal(entries: Entries, a: Expr, strict: bool) -> Expr:
    i = fresh("i", INT)
    with entries.within(between(1, i, a.rows)):
        return forall(
            [i], implies(between(1, i, a.rows), (lt if strict else le)(0, spell(entries.normal(entry(a, i, i)))))
        )


@bounded
def by_eigenvalues(goal: Goal, prove: Prove) -> Proof | None:
    symmetric = [
        x for x in goal.variables if has(x, "symmetric") and x in goal.statement.free and not has(x, "diagonal")
    ]
    if len(symmetric) != 1:
        return None
    argument, (a,) = Argument(goal, prove), symmetric
    q, d = fresh("Q", array_type(a.rows, a.rows, "orthogonal")), fresh("lambda", array_type(a.rows))
    # Every vector is Q times some vector.
    values = {x: q * fresh(x.name, x.type) for x in goal.variables if x.type == d.type}
    values[a] = q * build("diag", d) * q.T
    blank = Argument(Goal(TRUE), prove)
    words, entries = algebra_for(Words, blank, TRUE), algebra_for(Entries, blank, TRUE)
    statement, *facts = (_turned(words, substitute(it, values), q) for it in (goal.statement, *goal.facts))
    if q in statement.free:
        return None
    facts += [build("is_spd" if has(a, "spd") else "is_psd", build("diag", d))] if has(a, "psd") else []
    facts += [
        _of_diagonal(entries, it.body, it.op == "is_spd")
        for it in facts
        if it.op in ("is_psd", "is_spd") and q not in it.free
    ]
    argument.step("by the spectral theorem, for an orthogonal Q", eq(a, values[a]))
    argument.textbook.append("spectral_theorem")
    kept = [it for it in facts if q not in it.free and "defined" not in it.ops]
    restated = with_facts(Goal(statement, (), goal.lemmas), kept, prove)
    return argument.proof("eigenvalues") if argument.uses(prove(restated)) else None
