"""Evidence that does not rest on the labels: change some inputs, run the model again, and see what moves."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from formal.systems.models.labels import NONE, SPACE, Array, Kind, Tensor, counting, long_axes, varies
from formal.systems.models.machine import Failed
from formal.systems.models.probes import BATCH
from formal.systems.models.tracer import Tracer

Feeds = dict[str, Array]


class Witnesses:
    def __init__(self, tracer: Tracer, outputs: dict[str, Tensor]) -> None:
        self.tracer, self.probe = tracer, tracer.probe
        self.outputs = {name: y for name, y in outputs.items() if y.computed and y.evaluated and y.value.size}
        self.base, self.other = self.probe.values(seed=0), self.probe.values(seed=1)
        self.last_use = {
            name: index for index, call in enumerate(tracer.tape) for name in call.operands if isinstance(name, str)
        }
        self.last_use.update({y.name: -1 for y in self.outputs.values()})

    def _run(self, feeds: Feeds) -> Feeds:
        """The outputs; none if they are random or these inputs are rejected."""
        if not (self.tracer.repeatable and self.outputs):
            return {}
        values = dict(feeds)
        for index, (kernel, operands, results) in enumerate(self.tracer.tape):
            try:
                values.update(
                    zip(results, kernel([values[x] if isinstance(x, str) else x for x in operands]), strict=True)
                )
            except Failed:
                return {}
            for name in operands:
                if isinstance(name, str) and self.last_use[name] == index:
                    values.pop(name, None)
        return {name: values[y.name] for name, y in self.outputs.items() if values[y.name].shape == y.value.shape}

    @cached_property
    def _usual(self) -> Feeds:
        return self._run(self.base)

    def item(self, y: Tensor) -> Array | None:
        """The item that each element of an output stands for: its place on the batch axis, or else its label."""
        fits = y.value.shape[:1] == (self.probe.items,) and self.probe.ports[0].roles[:1] == (BATCH,)
        along = long_axes(y.labels.item)
        own_axis = len(along) == 1 and along != (0,) and y.value.shape[along[0]] == self.probe.items
        if y.labels.item.min() != NONE and (own_axis or not fits):
            return y.labels.item
        axes = [axis for axis, length in enumerate(y.value.shape) if length == self.probe.items]
        return counting(y.value.shape, [0] if fits else axes) if fits or len(axes) == 1 else None

    def position(self, y: Tensor) -> Array | None:
        """The token that each element of an output stands for: its place on the sequence axis, or else its label."""
        shape, token, item = y.value.shape, y.labels.token, self.item(y)
        batch = long_axes(item) if item is not None else ()
        axes = [axis for axis, length in enumerate(shape) if length == self.probe.length and axis not in batch]
        along = [axis for axis in axes if varies(token, (axis,))]
        # Without a label to say so, only the second of three axes is taken for the sequence.
        along = along or [axis for axis in axes if axis == 1 and (len(shape) > 2 or y.kind is Kind.OPAQUE)]
        if along:
            return counting(shape, along[:1])
        own = (token != NONE) & (token >> SPACE == self.probe.start(self.tracer.book) >> SPACE)
        return (
            np.where(own, token & (2**SPACE - 1), NONE)
            if varies(np.where(own, token, NONE), range(len(shape)))
            else None
        )

    @staticmethod
    def _gap(before: Array, after: Array, watched: Array, rounding: float) -> tuple[float, tuple[int, ...]] | None:
        """The largest movement of a watched element beyond rounding, and where it is."""
        noise = max(rounding, 8 * float(np.finfo(before.dtype).eps)) if before.dtype.kind == "f" else 0
        finite = np.isfinite(before) & np.isfinite(after)
        before, after = (np.where(finite, x, 0).astype(np.float64) for x in (before, after))
        gaps = np.abs(before - after) * watched
        if gaps.max() <= noise * np.abs(before).max():
            return None
        return float(gaps.max()), tuple(map(int, np.unravel_index(gaps.argmax(), gaps.shape)))

    def batch(self, thorough: bool) -> str:
        return next(self._batch(thorough), "") if self.probe.items > 1 else ""

    def _batch(self, thorough: bool) -> Iterator[str]:
        probe, items = self.probe, self.probe.items
        owners = {name: item for name, y in self.outputs.items() if (item := self.item(y)) is not None}
        for changed in dict.fromkeys([1, 0, items - 1] if thorough else [1]):
            feeds = {
                p.name: np.where(probe.item(p) == changed, self.other[p.name], self.base[p.name]) for p in probe.ports
            }
            for name, after in self._run(feeds).items():
                if (
                    name in owners
                    and name in self._usual
                    and (gap := self._gap(self._usual[name], after, owners[name] != changed, 1e-5))
                ):
                    moved = np.broadcast_to(owners[name], after.shape)[gap[1]]
                    yield f"changing item {changed + 1} moved item {moved + 1}'s output by {gap[0]:.2g}"
        feeds = {
            p.name: np.roll(self.base[p.name], 1, p.axes(BATCH)) if p.axes(BATCH) else self.base[p.name]
            for p in probe.ports
        }
        for name, after in self._run(feeds).items():
            axes = long_axes(owners[name]) if name in owners and name in self._usual else ()
            # A row of a product may be rounded differently in another place, which quantising magnifies.
            exact = after.dtype.kind == "f" and (thorough or not self.tracer.rounds)
            if len(axes) == 1 and after.shape[axes[0]] == items and exact:
                rounding = 2e-2 if after.dtype.itemsize < 4 else 1e-3
                if gap := self._gap(self._usual[name], np.roll(after, -1, axes), np.ones((), bool), rounding):
                    yield f"giving the same items in another order moved an item's output by {gap[0]:.2g}"

    def causal(self, thorough: bool) -> str:
        length, masks = self.probe.length, [port.name for port in self.probe.ports if port.is_mask]
        if length < 2:
            return ""
        if thorough:
            cuts = dict.fromkeys(cut for cut in (length - 1, length // 2, 1, 2, 3, length - 2) if 0 < cut < length)
            trials = [(cut, padded) for padded in (False, True)[: 1 + bool(masks)] for cut in cuts]
            return next(filter(None, (self._later(self.base, self._usual, *trial) for trial in trials)), "")
        found = self._later(self.base, self._usual, length // 2, False)
        if found and masks:
            # A mask may mark the padding and not the tokens, and then the probe hid whole rows.
            flipped = self.base | {name: (self.base[name] == 0).astype(self.base[name].dtype) for name in masks}
            return found if self._later(flipped, self._run(flipped), length // 2, False) else ""
        return found

    def _later(self, base: Feeds, usual: Feeds, cut: int, padded: bool) -> str:
        """Changes the tokens from position `cut` on, or pads them."""
        feeds = dict(base)
        for port in self.probe.ports:
            if padded or not port.is_mask:
                new = np.zeros((), port.dtype) if port.is_mask else self.other[port.name]
                feeds[port.name] = np.where(self.probe.position(port) >= cut, new, base[port.name])
        for name, after in self._run(feeds).items():
            position = self.position(self.outputs[name])
            if (
                position is not None
                and name in usual
                and (gap := self._gap(usual[name], after, (position < cut) & (position != NONE), 1e-5))
            ):
                moved = np.broadcast_to(position, after.shape)[gap[1]]
                return f"changing the tokens after token {cut} moved token {moved + 1}'s output by {gap[0]:.2g}"
        return ""
