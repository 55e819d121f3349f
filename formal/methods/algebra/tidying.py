"""Short ways to write an expression. They are guesses: whoever uses one proves it equal."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction

from formal.kernel.goal import Goal
from formal.language.build import array, build, entry, lt, rebuild
from formal.language.definedness import every_entry
from formal.language.substitution import replace, substitute, transform
from formal.language.tree import ONE, TRUE, ZERO, Expr, fresh
from formal.methods.algebra.recurrences import solved
from formal.methods.algebra.setting import algebra_for
from formal.methods.argument import Argument
from formal.symbolic import folding
from formal.symbolic.algebra.entries import Entries, from_general_entry, general_index
from formal.symbolic.algebra.forms import ONE_FORM, Atom, Form, Stuck, collect, content, term, total
from formal.symbolic.algebra.letters import Matrix, Word, cuts, spell_word, transposed
from formal.symbolic.algebra.spelling import spell, spell_term
from formal.symbolic.algebra.words import Words

Algebra = Entries | Words
_FOLDS = {
    "add": folding.plus,
    "sub": folding.minus,
    "mul": folding.product,
    "div": folding.quotient,
    "pow": folding.power,
}


def _length(e: Expr) -> int:
    return len(str(e))


def _negative(form: Form) -> bool:
    return all(c < 0 for _, c in form)


def _signed_sum(terms: list[tuple[Form, Expr]], algebra: Algebra) -> Expr:
    """The sum of coefficients times arrays or numbers."""
    e = None
    for c, part in sorted(terms, key=lambda it: _negative(it[0])):
        magnitude = -c if _negative(c) else c
        part = part if magnitude == ONE_FORM else number(algebra, magnitude) * part
        e = (-part if _negative(c) else part) if e is None else e - part if _negative(c) else e + part
    return e or ZERO


def _factored(algebra: Algebra, form: Form) -> Expr:
    c, powers = algebra.factors(form)
    shown = {}
    for atom, k in powers.items():
        if atom.kind == "base" and atom.arg and k.denominator == 1 and k % 2 and c < 0 and len(atom.arg) > 1:
            atom, c = algebra.base(-atom.arg), -c
        if atom.kind == "base" and atom.arg and len(atom.arg) > 1:
            atom = Atom(atom.serial, "other", _grouped(algebra, atom.arg))
        shown[atom] = k
    return spell_term(tuple(shown.items()), c)


def _squares(words: Words, form: Form) -> tuple[list[tuple[Form, Expr]], Form]:
    """Quadratic forms u.T * M * u folded back together, and the rest of the form."""
    tables: dict[Word, dict[tuple[Word, Word], Form]] = {}
    rest = []
    for monomial, c in form:
        atoms = [atom for atom, k in monomial if atom.kind == "trace" and k == 1 and cuts(atom.data)]
        word = atoms[0].data if len(atoms) == 1 else ()
        centres = [k for k, it in enumerate(word) if it.T is it and it.kind in ("quotient", "inverse")]
        centres = centres or [k for k, it in enumerate(word) if it.T is it] or [len(word) // 2] * (len(word) > 1)
        if not centres:
            rest.append(Form({monomial: c}))
            continue
        k = centres[len(centres) // 2]
        middle = word[k : k + (word[k].T is word[k])]
        left, right = transposed(word[:k]), word[k + len(middle) :]
        half, table = (
            term(c, {atom: n for atom, n in monomial if atom is not atoms[0]}) * Fraction(1, 2),
            tables.setdefault(middle, {}),
        )
        for pair in ((left, right), (right, left)):
            table[pair] = table.get(pair, Form.of(0)) + half
    found = []
    for middle, table in tables.items():
        pivot = min((u for u, v in table if u == v), key=len, default=None)
        row = {v: words.cancel(c * words.inverse(table[u, u])) for (u, v), c in table.items() if u == pivot}
        square = pivot and all(
            not words.cancel(c - table[pivot, pivot] * row.get(u, Form.of(0)) * row.get(v, Form.of(0)))
            for (u, v), c in table.items()
        )
        if pivot and square and len(table) == len(row) ** 2:
            u = matrix(words, Matrix(spell_word(pivot, ONE).type.sizes, row))
            found.append((table[pivot, pivot], entry(u.T * middle[0].expr * u) if middle else build("norm", u) ** 2))
        else:
            rest += [words.bracket(transposed(u) + middle + v) * c for (u, v), c in table.items()]
    return found, total(rest)


def _grouped(algebra: Algebra, form: Form) -> Expr:
    """A sum, with squares folded and with common factors taken out, where that is shorter."""
    options = [spell(form)]
    if isinstance(algebra, Words):
        squares, rest = _squares(algebra, form)
        if squares:
            shared = (
                squares[0][0].constant if len({it.constant and abs(it.constant) for it, _ in squares}) == 1 else None
            )
            e = _signed_sum([(c * (1 / Fraction(shared or 1)), it) for c, it in squares], algebra)
            e = folding.quotient(folding.product(shared.numerator, e), shared.denominator) if shared else e
            options.append(folding.plus(e, spell(rest)) if not _negative(rest) or not rest else e - spell(-rest))
    common = Counter(power for monomial, _ in form for power in monomial).most_common(1)
    if common and 1 < common[0][1] < len(form):
        power = common[0][0]
        having = Form({m: c for m, c in form if power in m})
        options.append(folding.plus(number(algebra, having), number(algebra, form - having)))
    return min(options, key=_length)


def number(algebra: Algebra, form: Form) -> Expr:
    options = [_grouped(algebra, form)]
    with suppress(Stuck):
        if form and len(form) < 80:
            options.append(_factored(algebra, form))
    return min(options, key=_length)


def matrix(words: Words, a: Matrix) -> Expr:
    """A combination of words, with common numbers and common first or last letters taken out."""
    if len(a.terms) < 2:
        return _signed_sum([(c, spell_word(word, a.sizes[0])) for word, c in a], words) if a.terms else a.spelt()
    options = [_signed_sum([(c, spell_word(word, a.sizes[0])) for word, c in a], words)]
    everything = Form({monomial: 1 for _, c in a for monomial, _ in c})
    magnitudes = {max(k, -k) for _, c in a for _, k in c}
    shared = Form({tuple(content(everything).items()): magnitudes.pop() if len(magnitudes) == 1 else 1})
    if shared != ONE_FORM:
        with suppress(Stuck):
            return _signed_sum([(shared, matrix(words, a.scaled(words.inverse(shared))))], words)
    for end, rest in ((0, slice(1, None)), (-1, slice(None, -1))):
        ((letter, count),) = Counter(word[end] for word, _ in a if word).most_common(1)
        inner = (letter.expr.columns, a.sizes[1]) if end == 0 else (a.sizes[0], letter.expr.rows)
        if count > 1 and inner != (ONE, ONE):
            part = matrix(words, Matrix(inner, {word[rest]: c for word, c in a if word and word[end] is letter}))
            part = letter.expr * part if end == 0 else part * letter.expr
            others = Matrix(a.sizes, {word: c for word, c in a if not word or word[end] is not letter})
            tail = matrix(words, others) if others.terms else None
            options.append(part if not tail else part - tail.body if tail.op == "neg" else part + tail)
    return min(options, key=_length)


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
            yield _signed_sum(terms, entries)


def _folded(e: Expr) -> Expr:
    """Without products by 1 and sums with 0."""

    def rule(node: Expr) -> Expr:
        if node.op in _FOLDS and node.type.is_number:
            return _FOLDS[node.op](*node.args)
        if node.op == "scale" and node.args[0].value in (1, -1):
            return node.body if node.args[0] is ONE else -node.body
        return node.body.body if node.op == "transpose" and node.body.op == "transpose" else node

    return transform(e, rule)


def _inner_parts(algebra: Algebra, e: Expr) -> Expr:
    """`e` with the arguments of its functions made short too."""

    def rule(node: Expr) -> Expr:
        with suppress(Stuck):
            if node.op in ("exp", "log", "sqrt") and node.free <= e.free and node.type.is_real:
                return rebuild(node, [min(node.body, number(algebra, algebra.normal(node.body)), key=_length)])
        return node

    return transform(e, rule)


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
            yield _folded(_inner_parts(words, tidy))
    with suppress(Stuck):
        entries = algebra_for(Entries, argument, e)
        for tidy in list(_from_entries(entries, e)) if e.type.is_array else [number(entries, entries.normal(e))]:
            yield _folded(_inner_parts(entries, tidy))


def shortest_forms(argument: Argument, e: Expr) -> list[Expr]:
    """Candidates for `e`, with its linear recurrences solved, the shortest first."""
    e = solved(Argument(argument.goal, argument.prove), e)
    options = [_folded(e), *_normal_forms(argument, e)]
    with suppress(Stuck):
        options += _with_softmax(argument, e) if "exp" in e.ops else ()
    return sorted(dict.fromkeys(options), key=_length)
