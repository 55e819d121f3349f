"""Candidates for the closed form that `derive` prints."""

from collections.abc import Iterator
from contextlib import suppress

from formal.kernel.goal import Goal
from formal.language.build import array, build, entry, lt
from formal.language.definedness import every_entry
from formal.language.substitution import replace, substitute
from formal.language.tree import ONE, TRUE, Expr, fresh
from formal.methods.algebra.recurrences import solved
from formal.methods.algebra.setting import algebra_for
from formal.methods.argument import Argument
from formal.symbolic.algebra.entries import Entries, from_general_entry, general_index
from formal.symbolic.algebra.forms import Form, Stuck, collect
from formal.symbolic.algebra.shortening import folded, length, matrix, number, signed_sum, with_short_arguments
from formal.symbolic.algebra.words import Words


def _entrywise(entries: Entries, form: Form, i: Expr, n: Expr) -> Expr:
    """The vector whose entry i is the form."""
    e = array(n, 1, lambda k, _: replace(number(entries, form), {i: k}))
    whole = e.body.op == "entry" and e.body.args[1:] == (e.bound[0], ONE) and e.bound[0] not in e.body.args[0].free
    return (
        e.body.args[0] if whole and e.body.args[0].type.base == e.type else build("ones", n, 1) if e.body is ONE else e
    )


def _from_entries(entries: Entries, e: Expr) -> Iterator[Expr]:
    i, j, region = general_index(e)
    if not e.type.free and e.rows.data * e.columns.data <= 36:
        cells = [(k + 1, l + 1) for k in range(int(e.rows.data)) for l in range(int(e.columns.data))]
        yield build(
            "table",
            *(number(entries, entries.normal(entry(e, *it))) for it in cells),
            data=tuple(int(n.data) for n in e.type.sizes),
        )
        return
    with entries.within(region):
        form = entries.normal(entry(e, i, j))
        yield from_general_entry(e, i, j, number(entries, form))
        terms = []
        for monomial, c in collect(form, i, j).items() if i is not ONE else ():
            on_diagonal = [it for it in monomial if it[0].kind == "delta" and set(it[0].data.args) == {i, j}]
            rest = tuple(it for it in monomial if it not in on_diagonal)
            parts = [Form({tuple(it for it in rest if k in it[0].expr.free): 1}) for k in (i, j)]
            if on_diagonal:
                d = _entrywise(entries, entries.moved(rest, {j: i}), i, e.rows)
                terms.append((c, build("eye", e.rows) if d.op == "ones" else build("diag", d)))
            elif j is ONE or not parts[0].mentions(j):
                column = _entrywise(entries, parts[0], i, e.rows)
                terms.append((c, column if j is ONE else column * _entrywise(entries, parts[1], j, e.columns).T))
            else:
                return
        if terms:
            yield signed_sum(terms, entries)


def _with_softmax(argument: Argument, e: Expr) -> Iterator[Expr]:
    """With exp(z[i]) over the sum of such terms written as an entry of softmax(z)."""
    entries = algebra_for(Entries, argument, e)
    i, j, region = general_index(e) if e.type.is_array else (ONE, ONE, TRUE)
    with entries.within(region):
        form = entries.normal(entry(e, i, j) if e.type.is_array else e)
    values: dict[Expr, Expr] = {}
    names: dict[Expr, Expr] = {}
    for whole in (
        it.expr for it in form.atoms if it.kind == "sum" and it.expr.body.op == "exp" and it.expr.free <= e.free
    ):
        z = whole.body.body.args[0] if whole.body.body.op == "entry" else whole
        if z.op == "var" and z.type.is_vector and whole.args[1] is z.rows:
            # z is log(softmax(z)) plus a constant, and softmax(z) sums to 1.
            p, shift = fresh("p", z.type._replace(refinement="simplex")), fresh("c")
            values[z] = array(z.rows, 1, lambda k, _, p=p, shift=shift: build("log", entry(p, k)) + shift)  # type: ignore[misc]
            names |= {p: build("softmax", z), shift: build("logsumexp", z)}
    if values:
        positive = [every_entry(p, lambda x: lt(0, x)) for p in names if p.type.is_array]
        inner = Argument(Goal(TRUE).assuming(*positive), argument.prove)
        yield from (substitute(it, names) for it in _normal_forms(inner, substitute(e, values)))


def _normal_forms(argument: Argument, e: Expr) -> Iterator[Expr]:
    with suppress(Stuck):
        words = algebra_for(Words, argument, e)
        if "table" not in e.ops:
            tidy = matrix(words, words.lowest(words.matrix(e))) if e.type.is_array else number(words, words.normal(e))
            yield folded(with_short_arguments(words, tidy))
    with suppress(Stuck):
        entries = algebra_for(Entries, argument, e)
        for tidy in list(_from_entries(entries, e)) if e.type.is_array else [number(entries, entries.normal(e))]:
            yield folded(with_short_arguments(entries, tidy))


def shortest_forms(argument: Argument, e: Expr) -> list[Expr]:
    """Candidates for `e`, with its linear recurrences solved, the shortest first."""
    e = solved(Argument(argument.goal, argument.prove), e)
    options = [folded(e), *_normal_forms(argument, e)]
    with suppress(Stuck):
        options += _with_softmax(argument, e) if "exp" in e.ops else ()
    return sorted(dict.fromkeys(options), key=length)
