"""Runs torch code on real tensors, and follows each operator on symbols.

Each tensor has a shadow of the same shape, which holds places in a list of symbols. An operator that only moves entries
is applied to the shadows as it is, so views and writes in place need no rules of their own.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map

from formal.conformance.calls import Array
from formal.conformance.symbols import Symbol, Untraceable, choose, entrywise, expression, plain, scalar, traced
from formal.language.tree import Expr

_MOVES = """
view _unsafe_view reshape t transpose permute expand unsqueeze squeeze select slice narrow split split_with_sizes unbind
diagonal alias detach clone _to_copy lift_fresh copy cat stack repeat flip roll tril triu diag_embed as_strided unfold
"""
_INDEXED = ("index", "index_select", "gather")  # moves whose later arguments are indices
_MAKES = "zeros_like ones_like empty_like full_like new_zeros new_ones new_empty new_full fill zero"
_NAMES = {"mul": "multiply", "div": "divide", "neg": "negative", "abs": "absolute", "pow": "power", "sigmoid": "expit"}
_NAMES |= {"lt": "less", "le": "less_equal", "gt": "greater", "ge": "greater_equal", "eq": "equal", "ne": "not_equal"}
_NAMES |= {"bitwise_not": "invert", "lgamma": "gammaln", "clamp_min": "maximum", "clamp_max": "minimum"}


def _axes(dim: Any) -> Any:
    return tuple(dim) or None if isinstance(dim, list | tuple) else dim


def _reduction(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda x, dim=None, keepdim=False, dtype=None: function(x, axis=_axes(dim), keepdims=keepdim)


def _logsumexp(x: Any, axis: Any, keepdims: bool = True) -> Any:
    return np.log(np.sum(np.exp(x), axis=axis, keepdims=keepdims))


def _variance(x: Any, dim: Any = None, correction: Any = None, keepdim: bool = False) -> Any:
    return np.var(x, axis=_axes(dim), ddof=1 if correction is None else correction, keepdims=keepdim)


def _softplus(x: Any, beta: float = 1, threshold: float = 20) -> Any:
    return np.where(x * beta > threshold, x, np.log1p(np.exp(x * beta)) / beta)


def _gelu(x: Any, approximate: str = "none") -> Any:
    if approximate != "none":
        return x * (1 + np.tanh((2 / np.pi) ** 0.5 * (x + 0.044715 * x**3))) / 2
    return x * entrywise(lambda y: scalar("ndtr", y), x)


def _layer_norm(x: Any, shape: list[int], weight: Any, bias: Any, eps: float) -> Any:
    axes = tuple(range(-len(shape), 0))
    y = (x - np.mean(x, axes, keepdims=True)) / np.sqrt(np.var(x, axes, keepdims=True) + eps)
    return y * (1 if weight is None else weight) + (0 if bias is None else bias)


_RULES: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(("mm", "mv", "dot", "bmm"), np.matmul),
    **dict.fromkeys(("amax", "max"), _reduction(np.max)),
    **dict.fromkeys(("amin", "min"), _reduction(np.min)),
    **dict.fromkeys(("addmm", "addmv"), lambda c, a, b, beta=1, alpha=1: beta * c + alpha * (a @ b)),
    **dict.fromkeys(
        ("_softmax", "_safe_softmax"), lambda x, dim, *_: np.exp(x) / np.sum(np.exp(x), dim, keepdims=True)
    ),
    "add": lambda x, y, alpha=1: x + alpha * y,
    "sub": lambda x, y, alpha=1: x - alpha * y,
    "rsub": lambda x, y, alpha=1: y - alpha * x,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "relu": lambda x: np.maximum(x, 0),
    "silu": lambda x: x / (1 + np.exp(-x)),
    "softplus": _softplus,
    "gelu": _gelu,
    "native_layer_norm": _layer_norm,
    "log_sigmoid_forward": lambda x: -np.log1p(np.exp(-x)),
    "clamp": lambda x, min=None, max=None: np.clip(x, min, max),
    "where": lambda *xs: entrywise(choose, *xs),
    "masked_fill": lambda x, mask, value: entrywise(choose, mask, value, x),
    "sum": _reduction(np.sum),
    "mean": _reduction(np.mean),
    "prod": _reduction(np.prod),
    "logsumexp": _reduction(_logsumexp),
    "_log_softmax": lambda x, dim, _: x - _logsumexp(x, dim),
    "var": _variance,
    "std": lambda *args, **options: np.sqrt(_variance(*args, **options)),
    "cumsum": lambda x, dim: np.cumsum(x, dim),
    "cumprod": lambda x, dim: np.cumprod(x, dim),
    "trace": np.trace,
    "linalg_vector_norm": lambda x, ord=2, dim=None, keepdim=False: np.linalg.norm(
        x.ravel() if dim is None else x, ord, _axes(dim), keepdim
    ),
}


class _Follower(TorchDispatchMode):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.symbols: list[Any] = [0.0]  # what `tril` and its like fill in
        self.shadows: dict[int, tuple[Any, Any]] = {}  # with the tensor, so that its id is not used again
        self.lost: set[int] = set()  # tensors that depend on the inputs in a way that we cannot say

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # skipping it would import it, which takes seconds

    def places(self, values: Any, like: Any) -> Any:
        array = np.asarray(plain(values), object).reshape(like.shape)
        start = len(self.symbols)
        self.symbols += array.ravel().tolist()
        return torch.arange(start, len(self.symbols)).reshape(like.shape)

    def shadow(self, x: Any) -> Any:
        if not isinstance(x, torch.Tensor):
            return x
        if id(x) in self.lost:
            raise Untraceable
        if id(x) not in self.shadows:
            self.shadows[id(x)] = x, self.places(x.detach().numpy(), x)
        return self.shadows[id(x)][1]

    def values(self, x: Any) -> Any:
        if not isinstance(x, torch.Tensor):
            return x
        entries = np.empty(x.numel(), object)
        entries[:] = [self.symbols[k] for k in self.shadow(x).reshape(-1).tolist()]
        return traced(entries.reshape(x.shape))

    def varies(self, *xs: Any) -> bool:
        followed = (x for x in tree_leaves(xs) if id(x) in self.shadows or id(x) in self.lost)
        return any(isinstance(self.symbols[k], Symbol) for x in followed for k in self.shadow(x).reshape(-1).tolist())

    def __torch_dispatch__(self, operator: Any, _: Any, args: Any = (), options: Any = None) -> Any:
        options, full = options or {}, operator.overloadpacket.__name__
        name, in_place = full.removesuffix("_"), full.endswith("_")
        if name in _MOVES.split() or name in _INDEXED:
            return self._move(operator, name, args, options)
        varies = name not in _MAKES.split() and self.varies(args, options)
        operands = tree_map(self.values, (args, options)) if varies else None
        result = operator(*args, **options)
        first, *others = tree_leaves(result)
        if not isinstance(first, torch.Tensor) or "out" in options:
            if varies:
                raise Untraceable  # a value leaves for Python, or goes where we do not follow
            return result
        if operands:
            rule = _RULES.get(name) or (lambda *xs: entrywise(lambda *ys: scalar(_NAMES.get(name, name), *ys), *xs))
            places = self.places(rule(*operands[0], **operands[1]), first)
            self.lost.update(map(id, others))
            self.shadows.update({id(x): (x, None) for x in others})
        else:
            places = self.places(first.detach().numpy(), first)
        if in_place:
            self.shadow(first).copy_(places)
        else:
            self.shadows[id(first)] = first, places
        return result

    def _move(self, operator: Any, name: str, args: Any, options: Any) -> Any:
        dtype = options.get("dtype")
        if self.varies(args[1:] if name in _INDEXED else args if dtype and not dtype.is_floating_point else ()):
            raise Untraceable
        moved = (self.shadow(args[0]), *args[1:]) if name in _INDEXED else tree_map(self.shadow, args)
        result = operator(*args, **options)
        if name == "view":
            operator = torch.reshape  # a shadow may be laid out differently in memory
        shadows = operator(*moved, **{key: value for key, value in options.items() if key != "dtype"})
        for x, shadow in zip(tree_leaves(result), tree_leaves(shadows), strict=True):
            self.shadows[id(x)] = x, shadow
        return result


def trace(
    function: Callable[..., Any], tensors: list[Any], symbols: list[Any], entries: Callable[[Array], Array]
) -> list[Expr]:
    follower = _Follower()
    for tensor, symbolic in zip(tensors, symbols, strict=True):
        if isinstance(tensor, torch.Tensor):
            follower.shadows[id(tensor)] = tensor, follower.places(symbolic, tensor)
    with follower:
        result = function(*tensors)
    if not isinstance(result, torch.Tensor):
        raise Untraceable
    return list(map(expression, entries(np.asarray(plain(follower.values(result)), object))))
