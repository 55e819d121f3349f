"""Short ways to write a form, as a paper would print it. They are guesses: whoever uses one checks it."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from math import lcm

from formal.language.build import build, entry, rebuild
from formal.language.substitution import transform
from formal.language.tree import ONE, ZERO, Expr
from formal.symbolic import folding
from formal.symbolic.algebra.entries import Entries
from formal.symbolic.algebra.forms import ONE_FORM, Atom, Form, Stuck, content, term, total
from formal.symbolic.algebra.letters import Letter, Matrix, Word, cuts, spell_word, transposed
from formal.symbolic.algebra.spelling import spell, spell_term
from formal.symbolic.algebra.words import Words

Algebra = Entries | Words
_LONGEST = 12
_FOLDS = {
    "add": folding.plus,
    "sub": folding.minus,
    "mul": folding.product,
    "div": folding.quotient,
    "pow": folding.power,
}


def length(e: Expr) -> int:
    return len(str(e))


def _negative(form: Form) -> bool:
    return all(c < 0 for _, c in form)


def signed_sum(terms: list[tuple[Form, Expr]], algebra: Algebra) -> Expr:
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
            whole = lcm(*(it.denominator for _, it in atom.arg)) if k.denominator == 1 else 1
            atom, c = Atom(atom.serial, "other", _grouped(algebra, atom.arg * whole)), c / Fraction(whole) ** int(k)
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
        options += _one_square(algebra, form) if form else ()
        squares, rest = _squares(algebra, form)
        if squares:
            shared = (
                squares[0][0].constant if len({it.constant and abs(it.constant) for it, _ in squares}) == 1 else None
            )
            e = signed_sum([(c * (1 / Fraction(shared or 1)), it) for c, it in squares], algebra)
            e = folding.quotient(folding.product(shared.numerator, e), shared.denominator) if shared else e
            options.append(folding.plus(e, spell(rest)) if not _negative(rest) or not rest else e - spell(-rest))
    common = Counter(power for monomial, _ in form for power in monomial).most_common(1)
    if common and 1 < common[0][1] < len(form):
        power = common[0][0]
        having = Form({m: c for m, c in form if power in m})
        options.append(folding.plus(number(algebra, having), number(algebra, form - having)))
    return min(options, key=length)


def number(algebra: Algebra, form: Form) -> Expr:
    options = [_grouped(algebra, form)]
    with suppress(Stuck):
        if form and len(form) < 80:
            options.append(_factored(algebra, form))
    # A product is worth a few more characters than a sum.
    return min(options, key=lambda e: length(e) * (1.3 if e.op in ("add", "sub") else 1))


def _outer_product(words: Words, a: Matrix) -> Iterator[Expr]:
    rest = Matrix(a.sizes, {word: c for word, c in a if not cuts(word)})
    if ONE not in a.sizes and len(a.terms) > len(rest.terms) + 1 and (outer := words.rank_one(a - rest)):
        whole = matrix(words, outer[0]) * matrix(words, words.transpose(outer[1])).T
        yield _joined(whole, matrix(words, rest) if rest.terms else None)


def _parallel_sum(words: Words, a: Matrix) -> Iterator[Expr]:
    """S * inv(S + T) * T, which the normal form takes apart, as inv(inv(S) + inv(T))."""
    for letter in dict.fromkeys(it for word in a.terms for it in word if it.kind == "quotient"):
        parts = [Matrix(letter.data.sizes, {word: c}) for word, c in letter.data]
        if len(parts) == 2 and a.sizes == letter.data.sizes and all(map(words.regular, parts)):
            whole = words.times(words.times(parts[0], words.alone(letter)), parts[1])
            word = next(iter(whole.terms))
            ratio = words.cancel(a.terms.get(word, Form.of(0)) * words.inverse(whole.terms[word]))
            if not words.lowest(a - whole.scaled(ratio)).terms:
                yield signed_sum(
                    [(ratio, build("inv", (words.invert(parts[0]) + words.invert(parts[1])).spelt()))], words
                )


def _joined(first: Expr, second: Expr | None) -> Expr:
    return first if not second else first - second.body if second.op == "neg" else first + second


def _one_square(words: Words, form: Form) -> Iterator[Expr]:
    """The form as u.T * M * u, where u is a combination of vectors."""
    table: dict[tuple[Letter, Letter], Matrix] = {}
    for monomial, c in form:
        atom = next((it for it, k in monomial if it.kind == "trace" and k == 1 and cuts(it.data) and it.data[1:]), None)
        if not atom or any(it.kind == "trace" and it is not atom for it, _ in monomial):
            return
        half = term(c, {it: k for it, k in monomial if it is not atom}) * Fraction(1, 2)
        for word in (atom.data, transposed(atom.data)):
            part = words.of_terms((word[0].expr.columns, word[-1].expr.rows), {word[1:-1]: half})
            table[word[0].T, word[-1]] = table[word[0].T, word[-1]] + part if (word[0].T, word[-1]) in table else part
    first = min((u for u, _ in table), key=lambda it: it.serial)
    centre = table.get((first, first))
    if centre and centre.terms and len(centre.terms) > 1:
        signs = {
            v: sign
            for (u, v), m in table.items()
            for sign in (1, -1)
            if u is first and m == centre.scaled(Form.of(sign))
        }
        if len(signs) ** 2 == len(table) and all(
            m == centre.scaled(Form.of(signs.get(u, 0) * signs.get(v, 0))) for (u, v), m in table.items()
        ):
            u = Matrix(first.expr.type.sizes, {(v,): Form.of(sign) for v, sign in signs.items()}).spelt()
            factor, m = ONE, matrix(words, centre)
            while m.op in ("scale", "neg"):
                factor = folding.product(factor, m.args[0]) if m.op == "scale" else folding.negative(factor)
                m = m.body
            yield folding.product(factor, entry(u.T * m * u))


def matrix(words: Words, a: Matrix, scaled: bool = False) -> Expr:
    """A combination of words, with common numbers and common first or last letters taken out."""
    if len(a.terms) < 2:
        return signed_sum([(c, spell_word(word, a.sizes[0])) for word, c in a], words) if a.terms else a.spelt()
    options = [signed_sum([(c, spell_word(word, a.sizes[0])) for word, c in a], words)]
    options += [*_outer_product(words, a), *_parallel_sum(words, a)]
    everything = Form({monomial: 1 for _, c in a for monomial, _ in c})
    magnitudes = {max(k, -k) for _, c in a for _, k in c}
    shared = Form({tuple(content(everything).items()): magnitudes.pop() if len(magnitudes) == 1 else 1})
    if shared != ONE_FORM and not scaled:
        with suppress(Stuck):
            options.append(
                signed_sum([(shared, matrix(words, words.lowest(a.scaled(words.inverse(shared))), True))], words)
            )
            return min(options, key=length)
    for end, rest in ((0, slice(1, None)), (-1, slice(None, -1))):
        ((letter, count),) = Counter(word[end] for word, _ in a if word).most_common(1)
        inner = (letter.expr.columns, a.sizes[1]) if end == 0 else (a.sizes[0], letter.expr.rows)
        if count > 1 and inner != (ONE, ONE):
            part = matrix(words, Matrix(inner, {word[rest]: c for word, c in a if word and word[end] is letter}))
            part = letter.expr * part if end == 0 else part * letter.expr
            others = Matrix(a.sizes, {word: c for word, c in a if not word or word[end] is not letter})
            options.append(_joined(part, matrix(words, others) if others.terms else None))
    return min(options, key=length)


def folded(e: Expr) -> Expr:
    """Without products by 1 and sums with 0."""

    def rule(node: Expr) -> Expr:
        if node.op in _FOLDS and node.type.is_number:
            return _FOLDS[node.op](*node.args)
        if node.op == "scale" and node.args[0].value in (1, -1):
            return node.body if node.args[0] is ONE else -node.body
        if node.op == "scale" and node.body.op == "matmul":
            return rule(node.args[0] * node.body.args[0]) * node.body.args[1]
        if node.op == "matmul" and node.args[1].op == "matmul":
            return rule(node.args[0] * node.args[1].args[0]) * node.args[1].args[1]
        return node.body.body if node.op == "transpose" and node.body.op == "transpose" else node

    return transform(e, rule)


def with_short_arguments(algebra: Algebra, e: Expr) -> Expr:
    """`e` with the arguments of its functions made short too."""

    def rule(node: Expr) -> Expr:
        with suppress(Stuck):
            if node.op in ("exp", "log", "sqrt") and node.free <= e.free and node.type.is_real:
                return rebuild(node, [min(node.body, number(algebra, algebra.normal(node.body)), key=length)])
        return node

    return transform(e, rule)


def shortened(words: Words, value: Form | Matrix) -> Expr:
    """A short expression whose normal form is `value`."""
    value = words.lowest(value) if isinstance(value, Matrix) else value
    plain = value.spelt() if isinstance(value, Matrix) else spell(value)
    if len(value.terms) > _LONGEST:
        return plain
    with suppress(Stuck):
        short = folded(
            with_short_arguments(words, matrix(words, value) if isinstance(value, Matrix) else number(words, value))
        )
        if isinstance(value, Matrix):
            return plain if words.lowest(words.matrix(short) - value).terms else short
        return plain if words.cancel(words.normal(short) - value) else short
    return plain
