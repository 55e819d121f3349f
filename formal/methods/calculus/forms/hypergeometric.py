"""Hypergeometric terms: a rational function times powers and factorials of linear arguments.

1/m! is read as 0 at negative integers m. It is then (m + 1)/(m + 1)! everywhere, so a binomial coefficient can be
shifted without dividing by anything, and identities keep their truth at the edges of its range.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from fractions import Fraction
from math import factorial
from typing import NamedTuple

from formal.language.build import all_of, build, ite, le, lt
from formal.language.definedness import definedness
from formal.language.substitution import substitute
from formal.language.tree import EULER, ONE, ZERO, Expr, num
from formal.methods.calculus.context import Context
from formal.methods.calculus.forms.polynomials import Ring, is_rational_in, linear, rank, split_constant
from formal.methods.calculus.forms.terms import natural
from formal.symbolic.folding import minus, negative, plus, power, product, product_of, quotient, total
from formal.symbolic.series import Stuck

POWER, FACTORIAL, RECIPROCAL, FALLING = "power", "factorial", "reciprocal", "falling"
_LONGEST_SHIFT = 60


class Factor(NamedTuple):
    """With m = line + offset: base^m, m!, 1/m!, or base (base - 1) ... (base - m + 1). `line` has no constant term."""

    kind: str
    base: Expr
    line: Expr
    offset: Fraction

    @property
    def argument(self) -> Expr:
        return plus(self.line, self.offset)

    @property
    def shape(self) -> tuple[object, ...]:
        return self.kind, rank(self.base), rank(self.line), self.offset % 1

    def over(self, other: "Factor") -> Expr:
        """The polynomial by which a factor of the same shape, further down or for 1/m! further up, gives this one."""
        steps = abs(int(self.offset - other.offset))
        if steps > _LONGEST_SHIFT:
            raise Stuck
        if self.kind == POWER:
            return power(self.base, steps)
        start = plus(self.line, min(self.offset, other.offset))
        if self.kind == FALLING:
            return product_of(minus(self.base, plus(start, j)) for j in range(steps))
        return product_of(plus(start, j + 1) for j in range(steps))


def _factor(kind: str, argument: Expr, base: Expr = ONE) -> Factor:
    return Factor(kind, base, *split_constant(argument))


class Term(NamedTuple):
    rational: Expr
    factors: tuple[Factor, ...] = ()

    @property
    def shape(self) -> tuple[object, ...]:
        return tuple(factor.shape for factor in self.factors)

    def times(self, other: "Term") -> "Term":
        return normal(product(self.rational, other.rational), (*self.factors, *other.factors))

    def at(self, values: dict[Expr, Expr]) -> "Term":
        moved = (_factor(f.kind, substitute(f.argument, values), substitute(f.base, values)) for f in self.factors)
        return normal(substitute(self.rational, values), moved)


def normal(rational: Expr, factors: Iterable[Factor]) -> Term:
    """Joins powers of one base, cancels factorials that differ by a fixed shift, and evaluates literal ones."""
    exponents: dict[Expr, Expr] = {}
    kept: list[Factor] = []
    for factor in factors:
        if factor.kind == POWER:
            exponents[factor.base] = plus(exponents.get(factor.base, ZERO), factor.argument)
        elif factor.line is ZERO and factor.offset.denominator == 1 and abs(factor.offset) <= 1000:
            rational = product(rational, _literal(factor))
        elif (partner := next((f for f in kept if _cancels(f, factor)), None)) is not None:
            kept.remove(partner)
            top, bottom = (factor, partner) if factor.kind == FACTORIAL else (partner, factor)
            rational = (product if top.offset >= bottom.offset else quotient)(rational, top.over(bottom))
        else:
            kept.append(factor)
    for base, exponent in exponents.items():
        joined = _factor(POWER, exponent, base)
        if joined.line is ZERO:
            rational = product(rational, power(base, joined.offset))
        elif base is not ONE:
            kept.append(joined)
    return Term(rational, tuple(sorted(kept, key=lambda f: (f.shape, f.offset))))


def _cancels(f: Factor, g: Factor) -> bool:
    return {f.kind, g.kind} == {FACTORIAL, RECIPROCAL} and f.shape[1:] == g.shape[1:]


def _literal(factor: Factor) -> Expr:
    m = int(factor.offset)
    if m < 0:
        if factor.kind != RECIPROCAL:
            raise Stuck
        return ZERO
    if factor.kind == FALLING:
        return factor.over(factor._replace(offset=Fraction(0)))
    return num(Fraction(factorial(m)) ** (1 if factor.kind == FACTORIAL else -1))


class Reader:
    """Reads a sum of terms in `variables`. `context` has the range, over which the expression is defined."""

    def __init__(self, variables: Sequence[Expr], context: Context) -> None:
        self.variables, self.context = variables, context

    def terms(self, e: Expr) -> list[Term]:
        op, args = e.op, e.args
        if is_rational_in(e, *self.variables):
            return [Term(self.context.simplify(e))]
        if op in ("add", "sub"):
            return [*self.terms(args[0]), *self.terms(args[1] if op == "add" else -args[1])]
        if op == "neg":
            return [t.times(Term(num(-1))) for t in self.terms(args[0])]
        if op in ("mul", "div"):
            right = self.terms(args[1]) if op == "mul" else [self.inverse(args[1])]
            found = [s.times(t) for s in self.terms(args[0]) for t in right]
            if len(found) > 64:
                raise Stuck
            return found
        if op == "pow" and (count := args[1].value) is not None and count.denominator == 1 and 0 < abs(count) <= 8:
            return self.terms(product_of([args[0]] * int(count))) if count > 0 else [self.inverse(args[0] ** -count)]
        if op in ("sinh", "cosh"):
            up, down = build("exp", args[0]), build("exp", -args[0])
            return self.terms((up + down if op == "cosh" else up - down) / 2)
        return [self.single(e)]

    def inverse(self, e: Expr) -> Term:
        term, *others = self.terms(e)
        if others or any(f.kind == FALLING for f in term.factors):
            raise Stuck
        flipped = {FACTORIAL: RECIPROCAL, RECIPROCAL: FACTORIAL}
        factors = (
            _factor(POWER, negative(f.argument), f.base) if f.kind == POWER else f._replace(kind=flipped[f.kind])
            for f in term.factors
        )
        return normal(quotient(1, term.rational), factors)

    def single(self, e: Expr) -> Term:
        op, args = e.op, e.args
        if op in ("factorial", "gamma"):
            return normal(ONE, [self.checked(FACTORIAL, args[0] if op == "factorial" else minus(args[0], 1))])
        if op == "binomial":
            top, k = args
            if self.context.holds(lt(-1, top)):
                parts = [(FACTORIAL, top), (RECIPROCAL, k), (RECIPROCAL, minus(top, k))]
                return normal(ONE, [self.checked(*part) for part in parts])
            if top.free.isdisjoint(self.variables) and self.context.holds(le(0, k)):
                return normal(ONE, [self.checked(FALLING, k, top), self.checked(RECIPROCAL, k)])
            if (count := natural(k)) is not None:
                return Term(product_of(quotient(minus(top, j), j + 1) for j in range(count)))
        if op in ("pow", "exp"):
            base, exponent = args if op == "pow" else (EULER, args[0])
            if base.free.isdisjoint(self.variables):
                return self.raised(base, exponent)
        if op == "integer":
            return self.single(args[0])
        raise Stuck

    def raised(self, base: Expr, exponent: Expr) -> Term:
        slopes = [linear(exponent, v)[0] for v in self.variables]
        if exponent.type.kind == "int" and all(slope.value is not None for slope in slopes):
            return normal(ONE, [self.checked(POWER, exponent, base)])
        if any(not slope.free.isdisjoint(self.variables) for slope in slopes):
            raise Stuck
        if exponent.type.kind != "int" or not all(self.context.holds(le(0, slope)) for slope in slopes):
            self.context.require(lt(0, base))
        start = substitute(exponent, dict.fromkeys(self.variables, ZERO))
        tidy = self.context.simplify
        if exponent.type.kind == "int" and not self.context.holds(lt(0, base)):
            for part in (start, *self.variables):
                self.context.require(le(0, part))
        factors = (_factor(POWER, v, tidy(power(base, s))) for v, s in zip(self.variables, slopes, strict=True))
        return normal(tidy(power(base, start)), factors)

    def checked(self, kind: str, argument: Expr, base: Expr = ONE) -> Factor:
        slopes = (linear(argument, v)[0].value for v in self.variables)
        if any(slope is None or slope.denominator > 1 for slope in slopes):
            raise Stuck
        return _factor(kind, argument, base)


def geometric(term: Term, k: Expr, context: Context) -> tuple[Expr, Expr]:
    """c and z such that the factors of the term are c z^k, if they are."""
    if any(f.kind != POWER and k in f.line.free for f in term.factors):
        raise Stuck
    powers = [f for f in term.factors if k in f.line.free]
    start = [f.base ** substitute(f.argument, {k: ZERO}) for f in powers]
    steps = [f.base ** linear(f.line, k)[0] for f in powers]
    context.require(all_of(*map(definedness, (*start, *steps))))
    others = written([Term(ONE, tuple(f for f in term.factors if f not in powers))], context)
    return context.simplify(product_of((others, *start))), context.simplify(product_of(steps))


def by_shape(terms: Iterable[Term]) -> list[list[Term]]:
    groups = defaultdict(list)
    for term in terms:
        groups[term.shape].append(term)
    return list(groups.values())


def common_base(terms: Sequence[Term]) -> tuple[Term, list[Expr]]:
    """A term that is defined wherever all these of one shape are, and the polynomial that takes it to each of them."""
    if len({term.shape for term in terms}) != 1:
        raise Stuck
    columns = zip(*(term.factors for term in terms), strict=True)
    factors = tuple(
        (max if column[0].kind == RECIPROCAL else min)(column, key=lambda f: f.offset) for column in columns
    )
    ring = Ring(*(term.rational for term in terms))
    fractions, denominator = [ring.fraction(term.rational) for term in terms], ring.one
    for _, bottom in fractions:
        denominator *= bottom / denominator.gcd(bottom)
    multiples = [
        product_of((ring.expanded(top * (denominator / bottom)), *map(Factor.over, term.factors, factors)))
        for term, (top, bottom) in zip(terms, fractions, strict=True)
    ]
    return Term(quotient(1, ring.factored(denominator)), factors), multiples


def collected(terms: Iterable[Term]) -> list[Term]:
    """One term for each shape, with factors of the rational function taken into the factorials where they fit."""
    found = []
    for group in by_shape(term for term in terms if term.rational is not ZERO):
        base, multiples = common_base(group)
        rational = product(total(multiples), base.rational)
        ring = Ring(rational, *(f.argument for f in base.factors))
        (top, bottom), factors = ring.fraction(rational), list(base.factors)
        if top.is_zero():
            continue
        for place, f in enumerate(factors):
            while f.kind in (FACTORIAL, RECIPROCAL) and f.line is not ZERO:
                step = 1 if f.kind == FACTORIAL else -1
                part, rest = divmod(top, ring.fraction(plus(f.argument, max(step, 0)))[0])
                if not rest.is_zero() or not ring.fraction(f.argument)[1].is_one():
                    break
                top, f = part, f._replace(offset=f.offset + step)
                factors[place] = f
        found.append(Term(ring.factored(top, bottom), tuple(factors)))
    return found


def written(terms: Iterable[Term], context: Context) -> Expr:
    """The sum of the terms in the operations of the language."""
    return total(_written(term, context) for term in collected(terms))


def factorial_of(m: Expr) -> Expr:
    return build("factorial", m) if m.type.kind == "int" else build("gamma", plus(m, 1))


def _written(term: Term, context: Context) -> Expr:
    above, below = [term.rational], []
    tops = Counter(f.argument for f in term.factors if f.kind == FACTORIAL)
    for f in term.factors:
        m = f.argument
        if f.kind == POWER:
            above.append(power(f.base, m))
        elif f.kind == FALLING:
            above += [build("binomial", f.base, m), build("factorial", m)]
        elif f.kind == RECIPROCAL and context.holds(lt(-1, m)):
            below.append(factorial_of(m))
        elif f.kind == RECIPROCAL and m.type.kind == "int" and context.holds(lt(m, 0)):
            return ZERO
        elif f.kind == RECIPROCAL:
            above.append(_unsure_reciprocal(m, tops, context))
    above += [power(factorial_of(m), count) for m, count in tops.items()]
    return quotient(product_of(above), product_of(below))


def _unsure_reciprocal(m: Expr, tops: Counter[Expr], context: Context) -> Expr:
    """1/m! where m may be a negative integer: with n! beside it, that is binomial(n, n - m) (n - m)!."""
    for n in +tops:
        k = context.simplify(minus(n, m))
        if k.type.kind == "int" and context.holds(le(0, k)):
            tops[n] -= 1
            return product(build("binomial", n, k), build("factorial", k))
    return ite(lt(m, 0), 0, 1 / factorial_of(m)) if m.type.kind == "int" else 1 / factorial_of(m)
