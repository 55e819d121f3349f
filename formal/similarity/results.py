"""What `rank` returns."""

from dataclasses import asdict, dataclass, field
from typing import Any

from formal.similarity.calibration import Calibration
from formal.similarity.comparisons import Comparisons
from formal.similarity.locks import PermutationTest


@dataclass(frozen=True)
class Item:
    name: str
    rank: int  # equal strengths share a rank
    strength: float  # these sum to 1
    low: float
    high: float
    log_strength: float  # these have mean 0
    log_low: float
    log_high: float
    comparisons: float
    template_low: float | None = None  # the least and greatest strength under a single template
    template_high: float | None = None
    share: float | None = None
    predicted: float | None = None


@dataclass(frozen=True)
class Position:
    """The log-odds that being on the left adds."""

    effect: float
    low: float
    high: float


@dataclass(frozen=True)
class Baseline:
    """A judge that ignores the items and picks the left one as often as the real judge did, ranked in the same way."""

    left_share: float
    log_loss: float  # of the real judgements under the blind judge, per comparison
    fitted_log_loss: float  # and under the fit
    spearman: float | None  # against the shares; None also where the blind judge ties all items
    mae: float | None


@dataclass(frozen=True)
class TemplateFit:
    name: str
    left_share: float
    agreement: float | None  # the rank correlation with the ranking from all templates
    spearman: float | None
    mae: float | None


@dataclass(frozen=True)
class Lock:
    first: str
    second: str
    yes: float  # that the first is more typical
    yes_back: float
    surplus: float  # the two together, less 1


@dataclass(frozen=True)
class LockFilter:
    """The outcome of down-weighting the pairs that are locked at one threshold."""

    threshold: float
    locks: tuple[Lock, ...]
    spearman: float | None
    mae: float | None
    improvement: float | None  # the fall in the error, as a fraction of the error without the filter
    test: PermutationTest | None


@dataclass(frozen=True, eq=False)
class Ranking:
    items: tuple[Item, ...]  # strongest first
    method: str
    level: float
    position: Position | None
    baseline: Baseline | None
    calibration: Calibration | None = field(repr=False)  # its vectors follow the order of `data.names`
    templates: tuple[TemplateFit, ...]
    lock: LockFilter | None
    sweep: tuple[LockFilter, ...]
    notes: tuple[str, ...]
    data: Comparisons = field(repr=False)

    @property
    def strengths(self) -> dict[str, float]:
        return {item.name: item.strength for item in self.items}

    def rows(self) -> list[list[object]]:
        """The items as a table with a header, without the columns that do not apply."""
        columns = [name for name, value in vars(self.items[0]).items() if value is not None]
        return [list(columns), *([getattr(item, name) for name in columns] for item in self.items)]

    def to_json(self) -> dict[str, Any]:
        fit = self.calibration
        scores = ("method", "spearman", "spearman_p", "mae", "best_gamma", "best_mae")
        return {
            "items": [vars(item).copy() for item in self.items],
            "method": self.method,
            "level": self.level,
            "position": self.position and asdict(self.position),
            "baseline": self.baseline and asdict(self.baseline),
            "calibration": fit
            and {name: getattr(fit, name) for name in scores} | {"gammas": sorted(set(fit.gammas.tolist()))},
            "templates": [asdict(template) for template in self.templates],
            "lock": self.lock and asdict(self.lock),
            "sweep": [asdict(row) for row in self.sweep],
            "notes": list(self.notes),
        }
