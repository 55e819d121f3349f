"""The non-commutative normal form: a matrix is a combination of words, and a number holds traces of words."""

from collections.abc import Callable
from fractions import Fraction

from formal.language.build import array, between, build, entry, eq, ite, negate, rebuild
from formal.language.definedness import has, scope
from formal.language.sizes import size
from formal.language.substitution import canonical, instantiate, rename, substitute
from formal.language.tree import ONE, ZERO, Expr, num, subterms
from formal.symbolic.algebra.field import is_integral
from formal.symbolic.algebra.folds import aligned, ordered_term
from formal.symbolic.algebra.forms import ONE_FORM, Form, Monomial, Stuck, collect, is_masked, total
from formal.symbolic.algebra.inverses import Inverses
from formal.symbolic.algebra.letters import Letter, Matrix, Word, cuts, gather, spell_word, transposed, weight
from formal.symbolic.algebra.spelling import spell

_LARGEST_POWER = 16


class Words(Inverses):
    def learn_array(self, equation: Expr) -> None:
        gap = self.matrix(equation.args[0]) - self.matrix(equation.args[1])
        for letter in [it for word in gap.terms for it in word if has(it.expr, "invertible")]:
            self.invert_letter(letter)
        if not self._solve(gap):
            self.relate_both_ways(gap.terms)
        # A one-sided inverse of a square matrix is two-sided.
        word = max(gap.terms, key=weight, default=())
        if set(gap.terms) == {(), word} and all(it.expr.type.is_square for it in word) and self.nonzero(gap.terms[()]):
            for k in range(1, len(word)):
                self.relate_both_ways({(): gap.terms[()], word[k:] + word[:k]: gap.terms[word]})
        self.forget()

    def _solve(self, gap: Matrix) -> bool:
        """Solves for a word that has a letter of its own, if the longest word has a factor that may be 0."""
        if not gap.terms or gap.terms[max(gap.terms, key=weight)].constant:
            return False
        for word, c in sorted(gap, key=lambda it: all("rec" not in letter.expr.ops for letter in it[0])):
            others = {it for other in gap.terms if other != word for letter in other for it in (letter, letter.T)}
            if c.constant and not others.issuperset(word):
                rest = {other: a * -self.inverse(c) for other, a in gap if other != word}
                self.identities.add(word, rest, everywhere=False)
                self.identities.add(transposed(word), {transposed(v): a for v, a in rest.items()}, everywhere=False)
                return True
        return False

    def argument(self, e: Expr) -> Expr:
        return self.matrix(e).spelt() if e.type.is_array else e

    # Numbers

    def unit(self, i: Expr, n: Expr) -> Matrix:
        if n is ONE:
            return self.scalar(ONE_FORM, ONE)
        i = self.tidy(i)
        return self.alone(self.letter("unit", array(n, 1, lambda k, _: ite(eq(k, i), 1, 0)), i))

    def _of_entry(self, e: Expr) -> Form:
        a, i, j = e.args
        if a.op == "array":
            return self.normal(instantiate(a, i, j))
        row = self.times(self.transpose(self.unit(i, a.rows)), self.matrix(a))
        return self.number(self.times(row, self.unit(j, a.columns)))

    def _of_tr(self, e: Expr) -> Form:
        return total(self.trace(word, e.body.rows) * c for word, c in self.matrix(e.body))

    def trace_of_letter(self, letter: Letter) -> Form | None:
        e = (letter.T if letter.kind == "transpose" else letter).expr
        if letter.kind == "kron" and letter.data[0].type.is_square:
            return self.normal(build("tr", letter.data[0]) * build("tr", letter.data[1]))
        if e.op in ("sum", "sum_in", "sum_subsets"):
            return self.normal(rebuild(e, (*e.args[:-1], build("tr", e.body))))
        return self.normal(entry(build("ones", 1, e.rows) * e.body)) if e.op == "diag" else None

    def joined(self, a: Letter, b: Letter) -> Matrix | None:
        left, right = a.expr, b.expr
        if (
            a.T.kind in ("unit", "ones")
            and b.kind in ("unit", "ones")
            and right.rows is left.columns
            and left.rows is ONE
        ):
            kinds = (a.T.kind, b.kind)
            value = ite(eq(a.T.data, b.data), 1, 0) if "ones" not in kinds else ONE if "unit" in kinds else right.rows
            return self.scalar(self.normal(value), ONE)
        if a.kind == "diag" and b.kind in ("ones", "unit"):
            return self.matrix(left.body if b.kind == "ones" else entry(left.body, b.data) * right)
        if a.kind == b.kind == "kron" and all(x.columns is y.rows for x, y in zip(a.data, b.data, strict=True)):
            return self.matrix(build("kron", a.data[0] * b.data[0], a.data[1] * b.data[1]))
        if a.kind == "kron" and b.kind == "vec" and right.body.type.sizes == (a.data[1].columns, a.data[0].columns):
            return self.matrix(build("vec", a.data[1] * right.body * a.data[0].T))
        if a.T.kind == b.kind == "vec" and a.T.expr.body.type.sizes == right.body.type.sizes:
            return self.scalar(self.normal(build("tr", a.T.expr.body.T * right.body)), ONE)
        if a.kind == b.kind == "expm" and a.data[0].key == b.data[0].key:
            return self._exponential(a.data[0], a.data[1] + b.data[1])
        if a.kind == b.kind == "power" and a.data[0].key == b.data[0].key:
            return self._power(a.data[0], a.data[1] + b.data[1])
        return None

    # Matrices

    def _matrix_add(self, e: Expr) -> Matrix:
        return self.matrix(e.args[0]) + self.matrix(e.args[1])

    def _matrix_sub(self, e: Expr) -> Matrix:
        return self.matrix(e.args[0]) - self.matrix(e.args[1])

    def _matrix_neg(self, e: Expr) -> Matrix:
        return self.matrix(e.body).scaled(-ONE_FORM)

    def _matrix_scale(self, e: Expr) -> Matrix:
        return self.matrix(e.body).scaled(self.normal(e.args[0]))

    def _matrix_matmul(self, e: Expr) -> Matrix:
        return self.times(*map(self.matrix, e.args))

    def _matrix_transpose(self, e: Expr) -> Matrix:
        return self.transpose(self.matrix(e.body))

    def _matrix_inv(self, e: Expr) -> Matrix:
        return self.invert(self.matrix(e.body))

    def _matrix_eye(self, e: Expr) -> Matrix:
        return self.scalar(ONE_FORM, e.rows)

    def _matrix_zeros(self, e: Expr) -> Matrix:
        return Matrix(e.type.sizes, {})

    def _matrix_ones(self, e: Expr) -> Matrix:
        column, row = (
            self.alone(self.letter("ones", build("ones", n, 1))) if n is not ONE else self.scalar(ONE_FORM, ONE)
            for n in e.type.sizes
        )
        return self.times(column, self.transpose(row))

    def _matrix_table(self, e: Expr) -> Matrix:
        return self.scalar(self.normal(e.body), ONE) if e.data == (1, 1) else self.alone(self.letter("other", e))

    def _matrix_apply(self, e: Expr) -> Matrix:
        call = rebuild(e, (self.tidy(arg) if arg.type.is_number else self.argument(arg) for arg in e.args))
        known = self.started(call) or (self.laws and self._by_law(call))
        return self.matrix(known) if known else self.alone(self.letter("other", call))

    def _matrix_if(self, e: Expr) -> Matrix:
        flag, result = self.truth(e.args[0]), Matrix(e.type.sizes, {})
        for share, condition, branch in ((flag, e.args[0], e.args[1]), (1 - flag, negate(e.args[0]), e.args[2])):
            if share:
                with self.within(condition, guarded=share != ONE_FORM):
                    value = self.matrix(branch)
                needed = len(share) > 1 and not self.readable(value.spelt())
                result += value.scaled(self.single(share, condition) if needed else share)
        return result

    def _linear_in(self, e: Expr, of_word: Callable[[Word], Matrix]) -> Matrix:
        return Matrix(e.type.sizes, gather((v, c * a) for word, c in self.matrix(e.body) for v, a in of_word(word)))

    def _matrix_diag(self, e: Expr) -> Matrix:
        def of_word(word: Word) -> Matrix:
            if not word or (len(word) == 1 and word[0].kind == "ones"):
                return self.scalar(ONE_FORM, e.rows)
            whole = build("diag", spell_word(word, ONE))
            return self.alone(self.letter("diag", whole, mirror=(whole, None)))

        return self._linear_in(e, of_word)

    def _matrix_vec(self, e: Expr) -> Matrix:
        if ONE in e.body.type.sizes:
            return self.matrix(e.body if e.body.type.is_vector else e.body.T)

        def of_word(word: Word) -> Matrix:
            for cut in cuts(word):
                return self.matrix(build("kron", spell_word(word[cut:], ONE).T, spell_word(word[:cut], ONE)))
            return self.alone(self.letter("vec", build("vec", spell_word(word, e.body.rows))))

        return self._linear_in(e, of_word)

    def _matrix_kron(self, e: Expr) -> Matrix:
        (a, b), terms = map(self.matrix, e.args), []
        for v, w, c in ((v, w, c * d) for v, c in a for w, d in b):
            if (not v and a.sizes[0] is ONE) or (not w and b.sizes[0] is ONE) or not v + w:
                terms.append((v + w, c))
                continue
            factors = spell_word(v, a.sizes[0]), spell_word(w, b.sizes[0])
            if len(v) == 1 and v[0].kind == "kron":
                nested = self.matrix(build("kron", v[0].data[0], build("kron", v[0].data[1], factors[1])))
                terms += list(nested.scaled(c))
                continue
            mirror = spell_word(transposed(v), a.sizes[0]), spell_word(transposed(w), b.sizes[0])
            terms.append(
                ((self.letter("kron", build("kron", *factors), factors, (build("kron", *mirror), mirror)),), c)
            )
        return self.of_terms(e.type.sizes, gather(terms))

    def _matrix_array(self, e: Expr) -> Matrix:
        e = rename(e)
        (i, j), result = e.bound, Matrix(e.type.sizes, {})
        values = {k: ONE for k, n in zip(e.bound, e.type.sizes, strict=True) if n is ONE}
        with self.within(scope(e)):
            form = self.normal(substitute(e.body, values))
        for monomial, c in collect(form, i, j).items():
            body = ordered_term(monomial, i, j)
            indices = tuple(values.get(k, k) for k in e.bound)
            if not self.leaves_mask(c, monomial):
                body, c = spell(c * Form({monomial: 1})), ONE_FORM
            if not monomial:
                part = self.matrix(build("ones", *e.type.sizes))
            elif body.op == "entry" and body.args[0].free.isdisjoint(e.bound) and (whole := _whole(body, indices, e)):
                part = self.matrix(whole)
            else:
                letter = self.letter("other", rebuild(e, (*e.type.sizes, body)))
                part = self.alone(letter)
                if letter.kind == "unit":  # which is taken to have its 1 in range
                    part = part.scaled(self.truth(between(1, letter.data, e.rows)))
            result += part.scaled(c)
        return result

    def _commuting(self, letter: Letter, a: Matrix) -> None:
        """Records that a function of `a` commutes with it."""
        relations = [a.terms]
        if len(a.terms) == 1 and len(word := next(iter(a.terms))) == 1 and word[0].inverse:
            relations.append({(word[0].inverse,): ONE_FORM})
        for terms in relations:
            both = [pair for word, c in terms.items() for pair in (((letter, *word), c), ((*word, letter), -c))]
            self.relate_both_ways(gather(both), None if self.unconditional(letter.expr) else letter)

    def _function(self, kind: str, a: Matrix, parameter: Form, make: Callable[[Expr], Expr]) -> Letter:
        mirror = self.transpose(a)
        letter = self.letter(kind, make(a.spelt()), (a, parameter), (make(mirror.spelt()), (mirror, parameter)))
        self._commuting(letter, a)
        return letter

    def _matrix_expm(self, e: Expr) -> Matrix:
        a = self.matrix(e.body)
        if set(a.terms) <= {()}:
            return self.scalar(self.exp(self.number(a)), e.rows)
        shift = self.exp(self.number(a))
        a = Matrix(a.sizes, {word: c for word, c in a if word})
        if whole := self._conjugated_exponential(a) or self._split_exponential(a):
            return whole.scaled(shift)
        lead = a.terms[min(a.terms, key=weight)]
        ratios = {word: Form.of(Fraction(c.lead) / lead.lead) for word, c in a}
        proportional = all(c == lead * ratios[word] for word, c in a)
        return self._exponential(*((Matrix(a.sizes, ratios), lead) if proportional else (a, ONE_FORM))).scaled(shift)

    def _conjugated_exponential(self, a: Matrix) -> Matrix | None:
        """expm(Y A inv(Y)) is Y expm(A) inv(Y)."""
        first, last = next((word[0], word[-1]) for word in a.terms)
        if any(len(word) < 3 or (word[0], word[-1]) != (first, last) for word in a.terms):
            return None
        if not first.expr.type.is_square or self.reduced((last, first)) != {(): ONE_FORM}:
            return None
        inner = Matrix(a.sizes, {word[1:-1]: c for word, c in a})
        return self.times(self.times(self.alone(first), self.matrix(build("expm", inner.spelt()))), self.alone(last))

    def _split_exponential(self, a: Matrix) -> Matrix | None:
        """expm(A + B) is expm(A) expm(B) if A and B commute, and then all four do."""
        if len(a.terms) != 2 or self.guarded or self.where or not self.identities.rules:
            return None
        u, v = (Matrix(a.sizes, {word: ONE_FORM}) for word in sorted(a.terms, key=weight))
        if self.lowest(self.times(u, v) - self.times(v, u)).terms:
            return None
        left, right = (self.matrix(build("expm", it.scaled(a.terms[next(iter(it.terms))]).spelt())) for it in (u, v))
        for one, others in ((left, (right, v)), (right, (u,))):
            for letter in (word[0] for word in one.terms if len(word) == len(one.terms) == 1):
                for other in others:
                    self._commuting(letter, other)
        return self.times(left, right)

    def _exponential(self, a: Matrix, time: Form) -> Matrix:
        if not self.cancel(time):
            return self.scalar(ONE_FORM, a.sizes[0])
        scale = spell(self.cancel(time))
        return self.alone(self._function("expm", a, time, lambda it: build("expm", it if scale is ONE else scale * it)))

    def _matrix_sqrtm(self, e: Expr) -> Matrix:
        a = self.matrix(e.body)
        if set(a.terms) <= {()}:
            return self.scalar(self.normal(build("sqrt", spell(self.number(a)))), e.rows)
        if e.body.op == "kron" and all(it.type.is_square and self.holds(build("is_psd", it)) for it in e.body.args):
            return self.matrix(build("kron", *(build("sqrtm", it) for it in e.body.args)))
        whole = build("sqrtm", a.spelt())
        letter = self.letter("sqrtm", whole, mirror=(whole, None))
        about = None if self.unconditional(whole) else letter
        self.relate_both_ways(gather([((letter, letter), -ONE_FORM), *a]), about)
        return self.alone(letter)

    def _matrix_matpow(self, e: Expr) -> Matrix:
        a, k = self.matrix(e.args[0]), self.normal(e.args[1])
        if not is_integral(k):
            return self.alone(self.letter("other", e))
        if len(a.terms) != 1:
            return self._power(a, k)
        ((word, c),) = a
        if len(word) == 1 and word[0].kind == "expm":
            power = self._exponential(word[0].data[0], word[0].data[1] * k)
        elif len(word) == 1 and word[0].kind == "inverse":
            power = self._power(self.invert_letter(word[0]), -k)
        else:
            power = self._power(Matrix(a.sizes, {word: ONE_FORM}), k if word else Form.of(0))
        return power.scaled(self._to_integer(c, k))

    def _power(self, a: Matrix, k: Form) -> Matrix:
        result, whole = self.scalar(ONE_FORM, a.sizes[0]), int(k.terms.get((), 0))
        if abs(whole) > _LARGEST_POWER * (1 if len(a.terms) > 1 else 8):
            raise Stuck
        if k.constant is None:
            if not (a.terms and self.regular(a)):
                whole = 0
                while whole < _LARGEST_POWER and self.ordered(num(whole + 1), spell(k)):
                    whole += 1
            result = self.alone(self._function("power", a, k - whole, lambda it: it ** spell(k - whole)))
        for _ in range(abs(whole)):
            result = self.times(result, a if whole > 0 else self.invert(a))
        return result

    # Sums and products of matrices

    def _matrix_sum(self, e: Expr) -> Matrix:
        result = Matrix(e.type.sizes, {})
        if e.op == "sum":
            e = self._from_one(rename(e))
            low, high, first, last = self.bounds(e)
            for k in (*first, *last):
                result += self.matrix(instantiate(e, k))
            if (low, high) == (ONE, ZERO):
                return result
            e = rebuild(e, (low, high, e.body))
        e = rename(e)
        with self.within(scope(e), guarded=e.op != "sum" or not self.ordered(*e.args[:2])):
            body = self.matrix(e.body)
        for word, coefficient in body:
            if not all(self._comes_out(e, m, word, c) for m, c in collect(coefficient, *e.bound).items()):
                kept = rebuild(e, (*e.args[:-1], Matrix(e.type.sizes, {word: coefficient}).spelt()))
                result += self.alone(self.letter("other", kept))
                continue
            if all(e.bound[0] not in letter.expr.free for letter in word):
                count = (
                    self.summed(coefficient, e.bound[0], *e.args[:2]) if e.op == "sum" else self.set_sum(coefficient, e)
                )
                result += Matrix(e.type.sizes, {word: count})
                continue
            for monomial, c in collect(coefficient, *e.bound).items():
                result += self.of_terms(e.type.sizes, {self._folded(e, monomial, word): c})
        return result

    _matrix_sum_in = _matrix_sum_subsets = _matrix_sum

    def _comes_out(self, binder: Expr, monomial: Monomial, word: Word, c: Form = ONE_FORM) -> bool:
        """Whether what is fixed in a term is defined outside a sum too, which need not be so if no term is read."""
        if not is_masked(monomial) and binder.op == "sum" and self.ordered(*binder.args[:2]):
            return True
        fixed = [letter.expr for letter in word if binder.bound[0] not in letter.expr.free]
        # Beside fixed letters alone, the coefficient is summed as a number, with the same care.
        return all(map(self.readable, fixed if len(fixed) == len(word) else [*fixed, spell(c)]))

    def _from_one(self, e: Expr) -> Expr:
        """A sum with a canonical index: that of the family in it, or one that counts from 1, in either direction."""
        (i,), (low, high, body) = e.bound, e.args
        if any(i in it.free for it in subterms(body) if it.op in ("apply", "entry")):
            return aligned(e)[0]
        count, options = size(high - low + 1), []
        for place in (low + i - 1, high + 1 - i):
            with self.within(between(1, i, count), guarded=True):
                options.append(rebuild(e, (ONE, count, self.matrix(substitute(body, {i: size(place)})).spelt())))
        # Only a sum that is symmetric in its powers is worth turning round: it would hide the last term of any other.
        powers = sum(it.op == "matpow" and i in it.free for it in subterms(body))
        return min(options, key=lambda it: str(canonical(it))) if powers > 1 else options[0]

    def _folded(self, binder: Expr, monomial: Monomial, word: Word) -> Word:
        """The sum of a monomial times a word, as its fixed letters around one letter for the sum of the rest."""
        (i,) = binder.bound
        varying = [place for place, letter in enumerate(word) if i in letter.expr.free]
        core = word[varying[0] : varying[-1] + 1]

        def whole(part: Word) -> Expr:
            body = spell_word(part, ONE)
            return rebuild(binder, (*binder.args[:-1], ordered_term(monomial, i) * body if monomial else body))

        mirror = (whole(transposed(core)), None) if ONE not in (core[0].expr.rows, core[-1].expr.columns) else None
        if core[0].expr.rows is ONE:
            return (*word[: varying[0]], self.letter("sum", whole(transposed(core))).T, *word[varying[-1] + 1 :])
        return (*word[: varying[0]], self.letter("sum", whole(core), mirror=mirror), *word[varying[-1] + 1 :])

    def _fold(self, monomial: Monomial, binder: Expr) -> Form | None:
        """A sum of traces as the trace of a sum, if some letter of the one trace does not vary."""
        (i,) = binder.bound
        traces = [(atom, k) for atom, k in monomial if atom.kind == "trace"]
        if len(traces) != 1 or traces[0][1] != 1:
            return None
        word = traces[0][0].data
        if not self._comes_out(binder, monomial, word):
            return None
        turns = [word] if cuts(word) else [word[k:] + word[:k] for k in range(len(word))]

        def span(turn: Word) -> int:
            varying = [place for place, letter in enumerate(turn) if i in letter.expr.free]
            return varying[-1] - varying[0] + 1

        word = min(turns, key=span)
        if span(word) == len(word) or any(it.kind == "unit" or it.T.kind == "unit" for it in word if i in it.expr.free):
            return None
        folded = self._folded(
            binder, tuple(power for power in monomial if power is not traces[0] and power != traces[0]), word
        )
        return self.trace(folded, folded[0].expr.rows)

    def irreducible_sum(self, monomial: Monomial, i: Expr, low: Expr, high: Expr) -> Form:
        folded = self._fold(monomial, build("sum", low, high, i, bound=(i,)))
        return super().irreducible_sum(monomial, i, low, high) if folded is None else folded

    def set_atom(self, monomial: Monomial, whole: Expr) -> Form:
        folded = self._fold(monomial, whole)
        return super().set_atom(monomial, whole) if folded is None else folded

    def _matrix_prod(self, e: Expr) -> Matrix:
        e, direction = aligned(rename(e))
        (k,), (low, high, first, last) = e.bound, self.bounds(e)
        factors = [self.matrix(instantiate(e, place)) for place in first]
        if (low, high) != (ONE, ZERO):
            with self.within(between(low, k, high), guarded=not self.ordered(low, high)):
                body = self.matrix(e.body).spelt()
            if (
                k not in body.free
                and self.ordered(low, high + 1)
                and (self.ordered(low, high) or "inv" not in body.ops)
            ):
                factors.append(self.matrix(body ** size(high - low + 1)))
            else:
                body = body if direction > 0 else substitute(body, {k: size(low + high - k)})
                factors.append(self.alone(self.letter("other", build("prod", low, high, body, bound=(k,)))))
        result = self.scalar(ONE_FORM, e.rows)
        for factor in [*factors, *(self.matrix(instantiate(e, place)) for place in last)][::direction]:
            result = self.times(result, factor)
        return result


def _whole(element: Expr, indices: tuple[Expr, ...], like: Expr) -> Expr | None:
    """The array of which `element` is the general entry."""
    a = element.args[0]
    options = ((a, element.args[1:]), (a.T, element.args[:0:-1]))
    return next((it for it, at in options if at == indices and it.type.sizes == like.type.sizes), None)
