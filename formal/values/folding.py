"""Puts in the values of the subterms that need no variable."""

from formal.language.build import rebuild
from formal.language.tree import TRUE, Expr
from formal.values import Undefined, Unknown, evaluate, literal

_STEPS = 20_000


def folded(e: Expr) -> Expr:
    """The core expression `e` with a literal for each closed subterm whose exact value we can compute."""
    done: dict[Expr, Expr] = {}

    def visit(node: Expr) -> Expr:
        if node not in done:
            done[node] = fold(node) if node.args else node
        return done[node]

    def fold(node: Expr) -> Expr:
        if not node.free and node.type.kind not in ("function", "law"):
            try:
                value = literal(evaluate(node, precisions=(96,), steps=_STEPS), node.type)
                if not node.type.is_array or value.type == node.type.base:
                    return value
            except (Undefined, Unknown):
                pass
        args = list(map(visit, node.args))
        if node.op == "and":
            args = [arg for arg in args if arg is not TRUE] or [TRUE]
        return args[0] if node.op == "and" and len(args) == 1 else rebuild(node, args)

    return visit(e)
