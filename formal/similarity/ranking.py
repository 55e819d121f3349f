"""From pairwise judgements to a ranking, with the checks that say whether to believe it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from formal.runtime.errors import InputError, Place
from formal.similarity import bradley_terry as bt
from formal.similarity.calibration import Calibration, calibrate, spearman
from formal.similarity.comparisons import Comparisons, Floats
from formal.similarity.intervals import Margins, margins
from formal.similarity.locks import LOCK_WEIGHT, SEED, lock_weights, locked_pairs, permutation_test
from formal.similarity.names import folded, listed
from formal.similarity.reading import aligned_shares, read_comparisons, read_shares, read_yes
from formal.similarity.results import Baseline, Item, Lock, LockFilter, Position, Ranking, TemplateFit

MAX_TEMPLATES = 100  # beyond this the column holds prompts rather than wordings, and they are not fitted one by one

File = str | PathLike[str]


def rank(
    source: File | Comparisons,
    *,
    shares: File | Mapping[str, float] | None = None,
    position: bool | None = None,
    paper: bool = False,
    gamma: float | None = None,
    level: float = 0.95,
    yes: File | ArrayLike | None = None,
    lock: float | None = None,
    sweep: Sequence[float] = (),
    lock_weight: float = LOCK_WEIGHT,
    draws: int | None = None,
    seed: int = SEED,
) -> Ranking:
    """Bradley–Terry strengths from a CSV file or from `Comparisons`.

    A position effect is fitted where the order is known, unless `position` says otherwise; for a matrix, `True` means
    that the earlier item was shown first. `paper` selects the paper's 300 steps, no position effect, and a γ tuned on
    the shares that it is scored on. `lock` down-weights the pairs that are locked at that threshold, and `sweep`
    reports what other thresholds would do. `draws=0` skips the permutation test.
    """
    _check_options(paper, position, gamma, level, [*sweep, *([] if lock is None else [lock])], lock_weight, draws)
    if gamma is not None and shares is None:
        raise InputError("γ only serves to predict shares", "Give the shares too.")
    data = source if isinstance(source, Comparisons) else read_comparisons(Path(source))
    data = replace(data, ordered=data.ordered or bool(position), yes=_yes_matrix(yes, data))
    try:
        model = _Model.of(data, paper, position)
    except InputError as error:
        raise error.at(None if isinstance(source, Comparisons) else Place(str(source))) from None
    notes = list(_cautions(data, model, position))

    unfiltered = None
    if shares is not None:
        given = shares if isinstance(shares, Mapping) else read_shares(Path(shares))
        try:
            unfiltered = calibrate(model.theta, aligned_shares(given, data.names), gamma, held_out=not paper)
        except InputError as error:
            raise error.at(None if isinstance(shares, Mapping) else Place(str(shares))) from None
        ranked = set(map(folded, data.names))
        if unused := [name for name in given if folded(name) not in ranked]:
            notes.append(f"The shares of {listed(unused)} are left out, as they were never compared.")

    filters = {
        threshold: _filter(data, model, unfiltered, threshold, lock_weight, draws, seed)
        for threshold in dict.fromkeys([*sweep, *([] if lock is None else [lock])])
    }
    weighted, calibration = data, unfiltered
    if lock is not None and data.yes is not None and filters[lock].locks:
        factors = lock_weights(len(data.names), locked_pairs(data.yes, lock), lock_weight)
        weighted = replace(data, weight=data.weight * factors[data.left, data.right])
        model = _Model.of(weighted, paper, position)
        calibration = unfiltered and _recalibrated(model.theta, unfiltered)

    # The intervals belong to the maximum, which the paper's iteration may stop short of.
    widths = margins(weighted, model.won, model.lost, model.maximum, level)
    templates, spread = _by_template(weighted, model, calibration)
    h = float(model.parameters[-1])
    return Ranking(
        items=_items(data, model, widths, spread, calibration),
        method="the paper's 300 steps" if paper else "maximum likelihood",
        level=level,
        position=None if widths.position is None else Position(h, h - widths.position, h + widths.position),
        baseline=_baseline(weighted, model, calibration) if data.ordered else None,
        calibration=calibration,
        templates=templates,
        lock=None if lock is None else filters[lock],
        sweep=tuple(filters[threshold] for threshold in sweep),
        notes=tuple(notes),
        data=data,
    )


@dataclass(frozen=True, eq=False)
class _Model:
    """A fit, which can repeat itself on other counts."""

    won: Floats
    lost: Floats
    paper: bool
    position: bool
    parameters: Floats
    maximum: Floats

    @classmethod
    def of(cls, data: Comparisons, paper: bool, position: bool | None) -> "_Model":
        if not data.weight.any():
            raise InputError("there are no comparisons", "Give at least one.")
        won, lost = data.tally()
        bt.require_strengths(data.names, won, lost)
        fitted = data.ordered and not paper and position is not False and bt.position_is_measurable(won, lost)
        if position and not fitted:
            remedy = "Compare some pairs in both orders, or do not ask for a position effect."
            raise InputError("these comparisons cannot tell a position effect from the strengths", remedy)
        maximum = bt.fit(won, lost, fitted)
        return cls(won, lost, paper, fitted, bt.paper_iteration(won, lost) if paper else maximum, maximum)

    @property
    def theta(self) -> Floats:
        return self.parameters[: len(self.won)]

    def refit(self, factors: Floats) -> Floats:
        won, lost = (np.multiply(counts, factors, order="F") for counts in (self.won, self.lost))
        if self.paper:
            return bt.paper_iteration(won, lost)
        return bt.fit(won, lost, self.position, self.parameters)[..., : len(self.won)]

    def on(self, data: Comparisons) -> Floats | None:
        """The log-strengths that the same method finds in other data, if they determine any."""
        try:
            return self.of(data, self.paper, self.position).theta
        except InputError:
            return None


def _check_options(
    paper: bool,
    position: bool | None,
    gamma: float | None,
    level: float,
    thresholds: Sequence[float],
    lock_weight: float,
    draws: int | None,
) -> None:
    for holds, cause, remedy in (
        (not (paper and position), "the paper's method has no position effect", "Ask for one or the other."),
        (gamma is None or 0 < gamma <= 1000, f"γ is {gamma}", "Give a positive exponent, up to 1000."),
        (0 < level < 1, f"the confidence level is {level}", "Give a number between 0 and 1, such as 0.95."),
        (all(0 <= t <= 1 for t in thresholds), "a lock threshold is outside [0, 1]", "Give one such as 0.67."),
        (1e-9 <= lock_weight <= 1, f"the lock weight is {lock_weight}", "Give a number between 1e-9 and 1."),
        (draws is None or draws >= 0, f"the number of draws is {draws}", "Give a count, or 0 to skip the test."),
    ):
        if not holds:
            raise InputError(cause, remedy)


def _yes_matrix(yes: File | ArrayLike | None, data: Comparisons) -> Floats | None:
    if yes is None:
        return data.yes
    if isinstance(yes, str | PathLike):
        return read_yes(Path(yes), data.names)
    matrix = np.asarray(yes, float)
    if matrix.shape != (len(data.names),) * 2 or ((matrix < 0) | (matrix > 1)).any():
        raise InputError("`yes` is no square of probabilities", "Give a row and a column for each of the names.")
    return matrix


def _cautions(data: Comparisons, model: _Model, position: bool | None) -> Iterator[str]:
    shown = (model.won > 0) | (model.lost > 0)
    if data.ordered and not model.position and position is None and not model.paper:
        yield "No position effect is fitted: these comparisons cannot tell one from the strengths."
    if data.ordered and not (shown & shown.T).any():
        yield "No pair was asked in both orders, so a liking for one side can pass for knowledge of the items."
    if data.ordered and data.left_share in (0, 1):
        yield "One side won every time: the winner was always listed there, or the judge ignored the items."
    if not data.ordered and data.soft and len(data.names) > 3 and (data.score > 0.5).mean() >= 0.9:
        yield (
            f"The earlier item wins {(data.score > 0.5).sum()} of {len(data.score)} pairs. If it was also shown first, "
            "that may be a position effect, which `--position` fits."
        )
    if (short := np.abs(model.parameters - model.maximum).max()) > 1e-4:
        yield f"The 300 steps have not converged: a log-strength is still {short:.2g} from its maximum."
    if data.unanswered:
        yield f"{data.unanswered:,} questions have no answer and are left out."


def _recalibrated(theta: Floats, frozen: Calibration) -> Calibration:
    return replace(calibrate(theta, frozen.shares, frozen.gammas), method=frozen.method)


def _filter(
    data: Comparisons,
    model: _Model,
    baseline: Calibration | None,
    threshold: float,
    weight: float,
    draws: int | None,
    seed: int,
) -> LockFilter:
    if data.yes is None:
        raise InputError("locks need answers to the yes/no question", "Use a probe's file, or give `--yes MATRIX`.")
    counts = model.won + model.lost
    met = np.triu(counts + counts.T > 0)
    pairs = locked_pairs(np.where(met | met.T, data.yes, np.nan), threshold)
    replies = [(i, j, float(data.yes[i, j]), float(data.yes[j, i])) for i, j in pairs]
    locks = [Lock(data.names[i], data.names[j], there, back, there + back - 1) for i, j, there, back in replies]
    locks.sort(key=lambda lock: -lock.surplus)
    if baseline is None:
        return LockFilter(threshold, tuple(locks), None, None, None, None)
    after = _recalibrated(model.refit(lock_weights(len(met), pairs, weight)), baseline) if locks else baseline
    met[*pairs.T] = False
    test = None if draws == 0 else permutation_test(model.refit, pairs, np.argwhere(met), baseline, weight, draws, seed)
    gain = 1 - after.mae / baseline.mae if baseline.mae else None
    return LockFilter(threshold, tuple(locks), after.spearman, after.mae, gain, test)


def _baseline(data: Comparisons, model: _Model, calibration: Calibration | None) -> Baseline:
    share, total = data.left_share, data.weight.sum()
    blind = -sum(p * float(np.log(p)) for p in (share, 1 - share) if p > 0)
    logits = bt.logits(model.parameters, len(data.names))
    size = np.abs(logits)
    surprise = np.log1p(np.exp(-size)) + (size - logits) / 2  # −log σ(logit), without overflow
    fitted = float(np.vdot(model.won + model.lost, surprise) + np.vdot(model.lost, logits)) / total
    theta = model.on(replace(data, score=np.full(len(data.score), share))) if calibration else None
    if calibration is None or theta is None:
        return Baseline(share, blind, fitted, None, None)
    gamma = calibration.gammas if calibration.method == "given" else None
    scores = calibrate(theta, calibration.shares, gamma, held_out=not model.paper)
    return Baseline(share, blind, fitted, scores.spearman, scores.mae)


def _by_template(
    data: Comparisons, model: _Model, calibration: Calibration | None
) -> tuple[tuple[TemplateFit, ...], list[Floats]]:
    """A summary of each template's own fit, and the strengths of those that have one."""
    if data.template is None or not 1 < len(data.template_names) <= MAX_TEMPLATES:
        return (), []
    fits, strengths = [], []
    for number, name in enumerate(data.template_names):
        part = data.only(data.template == number)
        if not part.weight.any():
            continue
        theta, agreement, scores = model.on(part), None, None
        if theta is not None:
            strengths.append(bt.softmax(theta))
            agreement, scores = spearman(theta, model.theta)[0], calibration and _recalibrated(theta, calibration)
        rho, error = (scores.spearman, scores.mae) if scores else (None, None)
        fits.append(TemplateFit(name, part.left_share, agreement, rho, error))
    return tuple(fits), strengths


def _items(
    data: Comparisons, model: _Model, widths: Margins, spread: list[Floats], calibration: Calibration | None
) -> tuple[Item, ...]:
    theta, n = model.theta, len(data.names)
    strength, top = bt.softmax(theta), theta == theta.max()
    odds = theta - np.logaddexp.reduce(theta) - np.log1p(-np.where(top, 0, strength))
    odds[top] = theta.max() - np.logaddexp.reduce(np.delete(theta, theta.argmax()))
    columns = {
        "strength": strength,
        "low": np.exp(-np.logaddexp(0, widths.odds - odds)),
        "high": np.exp(-np.logaddexp(0, -widths.odds - odds)),
        "log_strength": theta,
        "log_low": theta - widths.log_strength,
        "log_high": theta + widths.log_strength,
        "comparisons": (np.bincount(data.left, data.weight, n) + np.bincount(data.right, data.weight, n)).round(9),
    }
    if spread:
        columns |= {"template_low": np.min(spread, axis=0), "template_high": np.max(spread, axis=0)}
    if calibration:
        columns |= {"share": calibration.shares, "predicted": calibration.predicted}
    ranks = 1 + np.searchsorted(np.sort(-theta), -theta - 1e-9)
    items = [
        Item(name, place, **dict(zip(columns, values, strict=True)))
        for name, place, values in zip(
            data.names, ranks.tolist(), np.stack([*columns.values()], 1).tolist(), strict=True
        )
    ]
    return tuple(sorted(items, key=lambda item: (item.rank, item.name)))
