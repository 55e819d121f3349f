"""The Bradley–Terry model (§7.2): i on the left beats j with probability σ(θᵢ − θⱼ + h).

`won[..., i, j]` and `lost[..., i, j]` tally i on the left against j on the right. Leading axes are separate
problems, solved in one batch, and fastest in Fortran order, where NumPy's inner loops run along the batch. Parameters
are the log-strengths θ, followed by the position effect h if it is fitted.
"""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from formal.runtime.errors import InputError
from formal.similarity.comparisons import Floats
from formal.similarity.linear import solve
from formal.similarity.names import listed

MAX_STEPS = 1000
TOLERANCE = 1e-5  # on the last step; convergence is quadratic, so the error is near its square
PAPER_STEPS, PAPER_EPSILON = 300, 1e-9


def softmax(logs: Floats) -> Floats:
    values = np.exp(logs - logs.max(axis=-1, keepdims=True))
    return np.asarray(values / values.sum(axis=-1, keepdims=True))


def logits(parameters: Floats, n: int) -> Floats:
    theta = parameters[..., :n]
    lifted = theta + parameters[..., n:].sum(axis=-1, keepdims=True)
    order: Literal["C", "F"] = "F" if parameters.ndim > 1 else "C"
    return np.asarray(np.subtract(lifted[..., :, None], theta[..., None, :], order=order))


def residuals(won: Floats, lost: Floats, parameters: Floats) -> tuple[Floats, Floats]:
    """Observed less expected wins, and their binomial variance. Neither loses digits when a probability nears 1."""
    q = logits(parameters, won.shape[-1])
    np.exp(np.clip(q, -300, 300, out=q), out=q)
    p, q = q, np.reciprocal(q + 1)
    p *= q
    surplus, deficit = won * q, lost * p
    p *= surplus
    q *= deficit
    surplus -= deficit
    p += q
    return surplus, p


def gram(squares: Floats, cross: Floats | None, corner: Floats | None = None) -> Floats:
    """Σ v vᵀ over all cells, where v = a (eᵢ − eⱼ) + b eₕ, from a², a b and b². With no `cross` there is no h."""
    n = squares.shape[-1]
    size = n + (cross is not None)
    matrix = np.empty_like(squares, shape=(*squares.shape[:-2], size, size))
    block = np.add(squares, squares.swapaxes(-1, -2), out=matrix[..., :n, :n])
    degrees = np.einsum("...ij->...i", block)
    np.negative(block, out=block)
    matrix[..., range(n), range(n)] = degrees
    if cross is not None:
        matrix[..., n, :n] = matrix[..., :n, n] = _net(cross)
        matrix[..., n, n] = (cross if corner is None else corner).sum(axis=(-1, -2))
    return matrix


def information(variance: Floats, position: bool) -> Floats:
    """The Fisher information, made invertible by holding the best-measured item still: only differences matter."""
    matrix = gram(variance, variance if position else None)
    n = variance.shape[-1]
    anchor = int(matrix.diagonal(axis1=-1, axis2=-2)[..., :n].reshape(-1, n)[0].argmax())
    matrix[..., anchor, anchor] *= 2
    return matrix


def _net(cells: Floats) -> Floats:
    return np.asarray(np.einsum("...ij->...i", cells) - np.einsum("...ij->...j", cells))


def fit(won: Floats, lost: Floats, position: bool = False, start: Floats | None = None) -> Floats:
    """The parameters of greatest likelihood, which must exist, by Newton's method. The θ have mean 0.

    If a step changes no logit by more than δ, the curvature along it changes by at most the factor e^δ. So the whole
    step raises the likelihood when δ ≤ 3/2, and the part log(1 + δ)/δ of it always does: no line search is needed.
    """
    n = won.shape[-1]
    start = _guess(won, lost, position) if start is None else start
    parameters = np.broadcast_to(start, (*won.shape[:-2], n + position)).copy(order="F")
    for _ in range(MAX_STEPS):
        residual, variance = residuals(won, lost, parameters)
        gradient = _net(residual)
        if position:
            gradient = np.concatenate([gradient, residual.sum(axis=(-1, -2))[..., None]], axis=-1)
        try:
            step = solve(information(variance, position), gradient)
        except np.linalg.LinAlgError:
            break
        reach = np.ptp(step[..., :n], axis=-1, keepdims=True) + np.abs(step[..., n:]).sum(axis=-1, keepdims=True)
        if reach.max() > 1.5:
            reach = (np.abs(logits(step, n)) * (variance > 0)).max(axis=(-1, -2))[..., None]
            step *= np.where(reach > 1.5, np.log1p(reach) / np.maximum(reach, 1.5), 1)
        parameters += step
        if reach.max() < TOLERANCE:
            parameters[..., :n] -= parameters[..., :n].mean(axis=-1, keepdims=True)
            return parameters
    remedy = "Some items all but never lose, or never win. Compare them more often, or rank the others without them."
    raise InputError("the strengths are too far apart to compute", remedy)


def _guess(won: Floats, lost: Floats, position: bool) -> Floats:
    """A few sweeps of Newman's iteration (2023), which cost far less than the Newton steps that they save."""
    wins = won + lost.swapaxes(-1, -2)
    strength = np.ones(won.shape[:-1])
    for _ in range(4):
        ratio = strength[..., :, None] + strength[..., None, :]
        np.divide(wins, ratio, out=ratio)
        gained, given = np.einsum("...ij,...j->...i", ratio, strength), np.einsum("...ij->...j", ratio)
        # Damped, as the full update makes two groups that only meet each other swap places for ever.
        strength = np.clip(strength ** (1 / 4) * (gained / given) ** (3 / 4), 1e-4, 1e4)
    return np.concatenate([np.log(strength), np.zeros((*strength.shape[:-1], int(position)))], axis=-1)


def paper_iteration(won: Floats, lost: Floats) -> Floats:
    """The log-strengths after the paper's 300 minorise–maximise steps, whether or not they have converged."""
    wins = won + lost.swapaxes(-1, -2)
    counts, totals = wins + wins.swapaxes(-1, -2), wins.sum(axis=-1)
    strength = np.full(totals.shape, 1 / totals.shape[-1])
    for _ in range(PAPER_STEPS):
        sums = (strength + PAPER_EPSILON)[..., :, None] + strength[..., None, :]
        strength = totals / np.einsum("...ij->...i", counts / sums)
        strength /= strength.sum(axis=-1, keepdims=True)
    theta = np.log(strength)
    return np.asarray(theta - theta.mean(axis=-1, keepdims=True))


def require_strengths(names: Sequence[str], won: Floats, lost: Floats) -> None:
    """Strengths exist exactly when a chain of wins leads from each item to each other (Zermelo 1929, Ford 1957)."""
    beats = (won > 0) | (lost > 0).T
    if _all_reached(beats) and _all_reached(beats.T):
        return
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import connected_components

    def groups(labels: NDArray[np.intp], chosen: Sequence[int]) -> list[list[str]]:
        return sorted(([names[item] for item in np.flatnonzero(labels == label).tolist()] for label in chosen), key=len)

    count, labels = connected_components(csr_array(beats), connection="weak")
    if count > 1:
        shown = "; ".join(listed(group, 6) for group in groups(labels, range(count))[:6])
        cause = f"the items fall into {count} groups that never meet: {shown}{'; …' if count > 6 else ''}"
        raise InputError(cause, "Add comparisons between the groups, or rank each group alone.")
    count, labels = connected_components(csr_array(beats), connection="strong")
    winners, losers = np.nonzero(beats & (labels[:, None] != labels))
    causes = []
    for spared, one, several in ((losers, "never loses", "never lose to"), (winners, "never wins", "never beat")):
        found = groups(labels, np.setdiff1d(range(count), labels[spared]).tolist())
        if alone := [group[0] for group in found if len(group) == 1]:
            causes.append(f"{listed(alone)} {one if len(alone) == 1 else one.removesuffix('s')}")
        causes += [f"{listed(group)} {several} the rest" for group in found if 1 < len(group) <= len(names) / 2][:3]
    cause = "; ".join(causes) + ", so no finite strengths fit"
    raise InputError(cause, "Add comparisons for these items, or rank the others without them.")


def _all_reached(edges: NDArray[np.bool_]) -> bool:
    reached = frontier = np.arange(len(edges)) == 0
    while frontier.any():
        frontier = edges[frontier].any(axis=0) & ~reached
        reached = reached | frontier
    return bool(reached.all())


def position_is_measurable(won: Floats, lost: Floats) -> bool:
    """Whether the likelihood has one maximum when h is free too, given that it has one at h = 0.

    It has none if h can grow or fall for ever, with θ following, and no win gets less likely. Those are difference
    constraints on θ, which are unsatisfiable exactly when some cycle of wins has more from the one side than from the
    other. So there must be such a cycle for each side.
    """
    from_left, from_right = won > 0, (lost > 0).T
    return _has_cycle_mostly(from_left, from_right) and _has_cycle_mostly(from_right, from_left)


def _has_cycle_mostly(these: NDArray[np.bool_], those: NDArray[np.bool_]) -> bool:
    if (these & these.T).any():
        return True
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import NegativeCycleError, bellman_ford

    try:
        bellman_ford(csr_array(np.where(these, -1.0, those)), indices=0)
    except NegativeCycleError:
        return True
    return False
