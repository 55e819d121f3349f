"""The gradients that torch computes, against those of the formula."""

from collections.abc import Callable
from typing import Any

import numpy as np

from formal.conformance.calls import Array, Runner, tensors
from formal.conformance.formula import name_of
from formal.conformance.inputs import Inputs
from formal.conformance.judging import Judge
from formal.language.tree import Expr
from formal.values import Matrix, Value, compiled, derivatives
from formal.values.compiler import Scope
from formal.values.matrices import column
from formal.values.numbers import HALF

_SYMMETRIC = ("symmetric", "spd", "psd")
# Code may differ from the formula off these sets, and then so may its gradient.
_THIN = ("simplex", "orthogonal", "permutation", "diagonal")


def _weights(count: int) -> list[int]:
    """Unequal, since the plain sum of a softmax or a normalised vector has no gradient."""
    return [(k * k + 3 * k) // 2 % 11 + 1 for k in range(count)]


def gradient_judge(
    inputs: Inputs, function: Callable[..., Any], runner: Runner, arguments: Callable[[Scope], list[Any]]
) -> Judge | None:
    """Compares the gradient of a weighted sum of the results, by all the real arguments one after another."""
    import torch

    formula, body = inputs.formula, compiled(inputs.formula.body)
    constrained = {x for part in formula.assumptions if part.op == "eq" for x in part.free}
    xs = [x for x in formula.arguments if x.type.kind in ("real", "array") and x.type.refinement not in _THIN]
    xs = [x for x in xs if x not in constrained]
    if not xs or formula.body.type.kind not in ("real", "array"):
        return None

    def gradient(x: Expr, scope: Scope) -> list[Value]:
        def weighted(at: Value) -> Value:
            if x.type.refinement in _SYMMETRIC:
                at = (at + at.T).scaled(HALF)
            y = body(scope | {x: at})
            entries = y.entries if isinstance(y, Matrix) else [y]
            return sum(weight * entry for weight, entry in zip(_weights(len(entries)), entries, strict=True))

        found = derivatives.grad(scope[x], weighted, at_kinks=False)
        return found.entries if isinstance(found, Matrix) else [found]

    def backward(values: list[Any]) -> Array:
        leaves = dict(zip(formula.arguments, tensors(values, needs_gradient=True), strict=True))
        # Copies, since code may write into its arguments, which torch forbids for leaves.
        y = torch.as_tensor(function(*(x.clone() if torch.is_tensor(x) else x for x in leaves.values()))).reshape(-1)
        if y.requires_grad:
            (y * torch.tensor(_weights(len(y)))).sum().backward()
        found = {x: torch.zeros_like(leaves[x]) if leaves[x].grad is None else leaves[x].grad for x in xs}
        return np.concatenate(
            [((g + g.T) / 2 if x.type.refinement in _SYMMETRIC else g).numpy().ravel() for x, g in found.items()]
        )

    def code(scope: Scope, _: object) -> Array:
        values = arguments(scope)
        return runner(lambda: backward(values))

    def exact(scope: Scope) -> Matrix:
        return column(entry for x in xs for entry in gradient(x, scope))

    weighted = f"of the sum of its entries, weighted {', '.join(map(str, _weights(3)))}…, " * formula.body.type.is_array
    return Judge(inputs, exact, code, subject=f"{weighted}by {', '.join(map(name_of, xs))}")
