"""A quantified notion that is used several times, such as "x is a cluster point", as one uninterpreted predicate.

An argument that only passes the notion around is then plain logic, which Z3 does well.
"""

from collections import defaultdict
from collections.abc import Sequence

from formal.language.build import apply, function_type, rebuild
from formal.language.substitution import canonical, substitute
from formal.language.tree import BOOL, Expr, fresh, subterms, var
from formal.symbolic.unrolling import apart


def _notion(e: Expr) -> tuple[Expr, list[Expr]]:
    """A formula with placeholders for its variables, and those. Functions and sizes are part of the notion."""
    sizes = frozenset().union(*(x.type.free for part in subterms(e) for x in (part, *part.bound)))
    args = [x for x in subterms(e) if x in e.free and x not in sizes and x.type.kind != "function"]
    return canonical(substitute(e, {x: var(f"@{k}", x.type) for k, x in enumerate(args)})), args


def with_predicates(formulas: Sequence[Expr]) -> list[Expr] | None:
    """The formulas with a predicate for each largest notion that recurs, or None if there is none."""
    formulas = [apart(e) for e in formulas]
    free = frozenset().union(*(e.free for e in formulas))
    notions, uses = {}, defaultdict[Expr, set[Expr]](set)
    for e in subterms(*formulas):
        if e.op in ("forall", "exists") and {"forall", "exists"} <= e.ops:
            key, args = _notion(e)
            if key.free - free <= {x for x in key.free if x.name.startswith("@")}:
                notions[e] = key, args
                uses[key].add(canonical(e))
    predicates: dict[Expr, Expr] = {}

    def visit(e: Expr) -> Expr:
        if e in notions and len(uses[notions[e][0]]) > 1:
            key, args = notions[e]
            return apply(
                predicates.setdefault(key, fresh("notion", function_type(*(x.type for x in args), BOOL))), *args
            )
        return rebuild(e, map(visit, e.args)) if e.op in _LOGIC else e

    result = [visit(e) for e in formulas]
    return result if predicates else None


_LOGIC = frozenset(("not", "and", "or", "implies", "iff", "forall", "exists"))
