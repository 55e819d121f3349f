"""Equations that follow from equational axioms, with a chain of rewritings that the kernel replays."""

from collections import Counter
from collections.abc import Iterator
from itertools import count
from weakref import WeakKeyDictionary

from formal.kernel.certificates.chains import Chain, Chains, sides
from formal.kernel.evidence import Proof, Prove, Step
from formal.kernel.goal import Goal
from formal.language.build import apply, eq, forall
from formal.language.substitution import instantiate, rename
from formal.language.tree import Expr, Type, conjuncts, fresh, subterms, var, variables
from formal.methods.equational.completion import Completion, Law, Links, backwards, joined
from formal.methods.equational.terms import VARIABLE, Bank, Term
from formal.runtime import clock

_METHOD = "completion"


def _equations(fact: Expr, bound: tuple[Expr, ...] = ()) -> Iterator[tuple[Expr, bool]]:
    """The universal equations that a fact states, and whether each names, by a new function, what is said to exist."""
    if fact.op == "and":
        for part in fact.args:
            yield from _equations(part, bound)
    elif fact.op == "forall":
        inner = rename(fact) if fact.bound[0] in bound else fact
        yield from _equations(inner.body, (*bound, *inner.bound))
    elif fact.op == "exists" and all(x.type.kind == "sort" for x in (*bound, *fact.bound)):
        (y,) = fact.bound
        choice = fresh(y.name, Type("function", parts=(*(x.type for x in bound), y.type)) if bound else y.type)
        for law, _ in _equations(instantiate(fact, apply(choice, *bound) if bound else choice), bound):
            yield law, True
    elif fact.op == "eq" and sides(law := forall(bound, fact)):
        yield law, False


class _Search:
    """A completion that goes on from where it was when it is given more time."""

    def __init__(self, facts: tuple[Expr, ...], targets: tuple[Expr, ...]) -> None:
        self.axioms = dict(found for fact in facts for found in _equations(fact))
        self.targets, formulas = targets, (*targets, *self.axioms)
        free = variables(*formulas)
        self.types = list(dict.fromkeys(e.type for e in subterms(*formulas, *free) if e.op in ("var", "apply")))
        self.types = [type for type in self.types if type.kind != "function"]
        least = [next((x for x in free if x.type == type), None) or fresh("c", type) for type in self.types]
        # Inverses and the like are best moved inwards, so unary symbols come last.
        rest = sorted((x for x in free if x not in least), key=lambda x: (len(x.type.parts) == 2, len(x.type.parts)))
        self.symbols = [*least, *rest]
        results = (x.type.parts[-1] if x.type.kind == "function" else x.type for x in self.symbols)
        self.bank = Bank([self.types.index(type) for type in results], range(len(least)))
        laws = [Law(*self._sides(axiom), axiom=k) for k, axiom in enumerate(self.axioms)]
        self.goals = [self._sides(target) for target in targets]
        self.completion = Completion(self.bank, laws)
        self.steps: Iterator[None] | None = self.completion.run()
        self.names: dict[Term, Expr] = {}

    def _sides(self, law: Expr) -> tuple[Term, Term]:
        bound, left, right = sides(law) or ()  # type: ignore[misc]
        order = [e for e in subterms(left, right) if e in bound]

        def term(e: Expr) -> Term:
            if e in bound:
                return self.bank.variable(order.index(e), self.types.index(e.type))
            head, *args = e.args or (e,)
            return self.bank.make(self.symbols.index(head), tuple(map(term, args)))

        return term(left), term(right)

    def joined(self) -> int | None:
        """The place of a target whose sides have one normal form. `steps` is None if the clock cut into a step."""
        normal, epoch = self.completion.normal, -1
        while self.steps is not None:
            clock.tick()
            if epoch != self.completion.epoch:
                epoch = self.completion.epoch
                for k, (left, right) in enumerate(self.goals):
                    if normal(left) is normal(right):
                        return k
            steps, self.steps = self.steps, None
            is_over = next(steps, True)
            self.steps = steps
            if is_over:
                break
        return None

    def expression(self, t: Term) -> Expr:
        if t.head != VARIABLE:
            return apply(self.symbols[t.head], *map(self.expression, t.args)) if t.args else self.symbols[t.head]
        if t not in self.names:
            taken = {x.name.partition("#")[0] for x in (*self.symbols, *self.names.values())}
            letters = (f"{letter}{k or ''}" for k in count() for letter in "xyzuvwpqrst")
            self.names[t] = var(next(name for name in letters if name not in taken), self.types[t.sort])
        return self.names[t]

    def certificate(self, target: int) -> Chains:
        completion, (left, right) = self.completion, self.goals[target]
        end = completion.normal(left)
        last = joined(completion.descent(left, end), backwards(completion.descent(right, end)))
        numbers: dict[Law, int] = {}
        chains: list[Chain] = []

        def chain(links: Links) -> Chain:
            reasons = tuple(map(number, links.laws))
            self.names = {}
            terms = {t: self.expression(t) for t in (links.terms[0], links.terms[-1], *links.terms)}
            return Chain(tuple(map(terms.__getitem__, links.terms)), reasons, frozenset(self.names.values()))

        def number(law: Law) -> int:
            if law.axiom is not None:
                return law.axiom
            if law not in numbers:
                found = chain(completion.proof(law))
                # A law that is one use of another needs no line of its own.
                chains.extend([found] * (len(found.reasons) > 1))
                numbers[law] = len(self.axioms) + len(chains) - 1 if len(found.reasons) > 1 else found.reasons[0]
            return numbers[law]

        chains.append(chain(last))
        return Chains(tuple(self.axioms), tuple(chains), self.targets[target])


# They last as long as the prover of their claim.
_SEARCHES: WeakKeyDictionary[Prove, dict[Goal, _Search]] = WeakKeyDictionary()


def _steps(certificate: Chains, chosen: dict[Expr, bool]) -> Iterator[Step]:
    uses = Counter(k for chain in certificate.chains for k in chain.reasons)
    labels = {k: f"({n})" for n, k in enumerate(sorted(uses), 1)}
    for k, axiom in enumerate(certificate.axioms):
        if k in uses:
            yield Step(f"{labels[k]} {'with a name for what exists' if chosen[axiom] else 'we have'}", axiom)
    for k, chain in enumerate(certificate.chains, len(certificate.axioms)):
        for link, reason in enumerate(chain.reasons):
            yield Step(f"by {labels[reason]}", eq(*chain.terms[link : link + 2]))
        if len(chain.reasons) != 1:
            yield Step(f"{labels.get(k, '')} so".lstrip(), chain.law)


def complete(goal: Goal, prove: Prove) -> Proof | None:
    """Shows the statement, or else an equation that the facts deny, from the equations among the facts."""
    denied = [part.body for fact in goal.facts for part in conjuncts(fact) if part.op == "not"]
    targets = tuple(e for e in (goal.statement, *denied) if e.op == "eq" and sides(e))
    if not targets:
        return None
    kept = _SEARCHES.setdefault(prove, {})
    if goal not in kept or kept[goal].steps is None:
        kept[goal] = _Search(goal.facts, targets)
    search = kept[goal]
    target = search.joined() if search.axioms else None
    if target is None:
        return None
    certificate = search.certificate(target)
    steps = list(_steps(certificate, search.axioms))
    if targets[target] is not goal.statement:
        steps.append(Step("this contradicts the assumptions, so", goal.statement))
    return Proof(_METHOD, tuple(steps), certificates=(certificate,))
