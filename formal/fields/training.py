"""Objective (44), minimised by Adam over a frozen encoder: the probe of §10."""

import hashlib
import json
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from formal.fields.arrays import Array
from formal.fields.complexes import Rule, Selection, trainable
from formal.fields.datasets import Examples
from formal.fields.encoders import Sentence, Source, spread
from formal.fields.model import Fitted, read_archive, select, write_archive
from formal.fields.network import Architecture, Parameters, head, initial_parameters
from formal.fields.statistics import quality
from formal.runtime.errors import InputError, Place
from formal.runtime.extras import extra

MIN_EXAMPLES = 10


@dataclass(frozen=True)
class Settings:
    order: int = 3
    complex: str = "complete"
    covariance: str = "diagonal"
    dimension: int = 128  # at most that of the word vectors
    hidden: int = 16
    plain: bool = False  # the baseline without fields, with as many parameters
    budget: int = 0  # if given, the hidden width is chosen to come nearest to this many parameters
    epochs: int = 6
    batch: int = 128
    learning_rate: float = 0.002
    alpha: float = 0.01
    rho: float = 0.01
    zeta: float = 0.01
    steps: int = 0  # unrolled steps of (40); 0 for the implicit minimiser
    seed: int = 0

    def __post_init__(self) -> None:
        Selection(self.complex, self.order)
        if min(self.epochs, self.batch, self.dimension, self.hidden) < 1 or not 0 < self.learning_rate < np.inf:
            raise InputError("epochs, batch, dimension, hidden and learning rate must be above 0", "Check them.")
        if not all(0 <= value < np.inf for value in (self.alpha, self.rho, self.zeta, self.steps, self.seed)):
            raise InputError("alpha, rho, zeta, steps and seed must be finite and not negative", "Check them.")


class Encoded(NamedTuple):
    sentences: list[Sentence]
    index: Array  # (rows, sentences in a row)
    targets: Array

    def outputs(self, model: Fitted) -> Array:
        features = model.features(self.sentences)
        return model.decide([features[column] for column in self.index.T])


class Data(NamedTuple):
    """Encoded once, for any number of fits."""

    training: Encoded
    validation: Encoded
    labels: tuple[str, ...]
    source: dict[str, str]


class Epoch(NamedTuple):
    number: int
    loss: float
    validation: float


def prepare(source: Source, training: Examples, validation: Examples | None, settings: Settings) -> Data:
    """Without validation examples, a tenth of the rows is held out."""
    if len(training.rows) < MIN_EXAMPLES:
        raise InputError(f"fitting needs at least {MIN_EXAMPLES} rows", "Add examples.", training.place(0))
    labels, width = training.labels(), len(training.rows[0])
    if validation is None:
        rows = np.random.default_rng(settings.seed).permutation(len(training.rows)).tolist()
        held = max(3, len(rows) // 10)
        training, validation = training.take(rows[held:]), training.take(rows[:held])
    selection = Selection(settings.complex, settings.order)
    parts = [
        encode(source, part, labels, width, lambda *words: trainable(selection(*words)))
        for part in (training, validation)
    ]
    first = parts[0].sentences[0]
    if first.amplitudes is not None or first.precisions is not None:
        raise InputError(
            "fitting learns amplitudes and widths, and would ignore the lexicon's", "Remove those columns."
        )
    if not labels and not parts[0].targets.std():
        raise InputError("all training scores are equal", "Check --target.", training.place(0))
    return Data(parts[0], parts[1], labels, source.origin)


def encode(source: Source, examples: Examples, labels: Sequence[str], width: int, selection: Rule) -> Encoded:
    if len(examples.rows[0]) != width:
        cause = f"the model reads {width} sentences a row, and this has {len(examples.rows[0])}"
        raise InputError(cause, "Use the columns of the training table.", examples.place(0))
    targets = examples.values(labels)
    return Encoded(*examples.encode(source, selection), targets)


def untrained(data: Data, settings: Settings) -> Fitted:
    """The starting point: the default fields on the leading principal axes of the training words."""
    sentences, index, targets = data.training
    sample = sentences[:: max(1, len(sentences) // 5_000)]
    words = np.concatenate([sentence.vectors for sentence in sample], dtype=float)
    axes = np.linalg.eigh(words.T @ words)[1][:, ::-1][:, : settings.dimension]
    axes = axes * np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(axes.shape[1])])
    variance = spread([sentence.vectors @ axes for sentence in sample])
    architecture = Architecture(
        inputs=axes.shape[0],
        dimension=axes.shape[1],
        hidden=settings.hidden,
        order=settings.order,
        rule=settings.complex,
        covariance=settings.covariance,
        variance=variance,
        beta=0.1 / (variance or 1),
        unit=float(np.sqrt((words**2).mean())),
        sentences=index.shape[1],
        classes=len(data.labels),
    )
    if settings.plain or settings.budget:
        architecture = replace(architecture, plain=settings.plain).matched(settings.budget or architecture.size)
    target = (0.0, 1.0) if data.labels else (float(targets.mean()), float(targets.std()))
    model = Fitted(
        architecture, initial_parameters(architecture, axes, settings.seed), data.source, data.labels, target
    )
    if not data.labels:  # so that the first steps need not spend themselves on the mean score
        rows = index[:: max(1, len(index) // 200)]
        features = [model.features([sentences[i] for i in column]) for column in rows.T]
        model.parameters["b_head"] -= head(model.parameters, architecture, features).mean()
    return model


def train(
    data: Data, settings: Settings, checkpoint: Path | None = None, report: Callable[[Epoch], None] | None = None
) -> Fitted:
    """The model of the epoch that did best on the validation examples.

    After each epoch the whole state goes to `checkpoint`. A run that finds that file goes on from it, and ends
    with the model that an unbroken run would give.
    """
    start = untrained(data, settings)
    run = _Run(start, data, settings)
    if checkpoint and checkpoint.exists():
        run.restore(checkpoint)
    for number in range(len(run.history) + 1, settings.epochs + 1):
        loss = run.epoch(number)
        now = run.parameters()
        epoch = Epoch(
            number, loss, quality(data.validation.outputs(replace(start, parameters=now)), data.validation.targets)
        )
        if all(epoch.validation >= earlier.validation for earlier in run.history):
            run.best = now
        run.history.append(epoch)
        if checkpoint:
            run.save(checkpoint)
        if report:
            report(epoch)
    chosen = max(reversed(run.history), key=lambda epoch: epoch.validation)
    record = {"settings": asdict(settings), "epoch": chosen.number, "validation": chosen.validation}
    return replace(start, parameters=run.best, record=record | {"history": [e._asdict() for e in run.history]})


class _Run:
    """The state of one training run."""

    def __init__(self, start: Fitted, data: Data, settings: Settings) -> None:
        with extra("torch"):
            import torch

            from formal.fields.layers import FieldLayer

        self.torch, self.data, self.settings = torch, data, settings
        self.layer = FieldLayer(start.architecture, start.parameters, settings.steps)
        self.optimiser = torch.optim.Adam(self.layer.parameters(), fused=True)
        self.history: list[Epoch] = []
        self.best = start.parameters
        sentences, _, targets = data.training
        self.vectors = [torch.asarray(sentence.vectors, dtype=torch.float32) for sentence in sentences]
        self.complexes = select(start.architecture.selection, sentences)
        standard = (targets - start.target[0]) / start.target[1]
        self.targets = torch.asarray(targets) if data.labels else torch.asarray(standard, dtype=torch.float32)
        digest = hashlib.sha256(json.dumps([asdict(settings), data.source, data.labels]).encode())
        for part in (data.training, data.validation):
            digest.update(json.dumps([[s.tokens for s in part.sentences], part.index.tolist()]).encode())
            digest.update(part.targets.tobytes())
        self.fingerprint = digest.hexdigest()

    def epoch(self, number: int) -> float:
        """One pass over the rows, in an order and at rates that depend only on the seed and `number`."""
        settings, count = self.settings, len(self.targets)
        rows, total = np.random.default_rng([settings.seed, number]).permutation(count), 0.0
        for first in range(0, count, settings.batch):
            done = (number - 1 + first / count) / settings.epochs
            self.optimiser.param_groups[0]["lr"] = settings.learning_rate * (1 - done)
            batch = rows[first : first + settings.batch]
            loss = self.objective(batch)
            self.optimiser.zero_grad()
            loss.backward()
            if not self.torch.nn.utils.clip_grad_norm_(self.layer.parameters(), 1.0).isfinite():
                raise InputError(f"training diverged in epoch {number}", "Lower --learning-rate.")
            self.optimiser.step()
            total += loss.item() * len(batch) / count
        return total

    def objective(self, rows: Array) -> Array:
        """Equation (44), as a mean over the rows."""
        needed, index = np.unique(self.data.training.index[rows], return_inverse=True)
        output = self.layer.read([self.vectors[i] for i in needed], [self.complexes[i] for i in needed])
        outputs = head(dict(self.layer.theta), self.layer.architecture, [output.features[column] for column in index.T])
        losses, targets = self.torch.nn.functional, self.targets[rows]
        fit = losses.cross_entropy(outputs, targets) if self.data.labels else losses.mse_loss(outputs[:, 0], targets)
        return fit + output.loss(self.settings.alpha, self.settings.rho, self.settings.zeta)

    def parameters(self) -> Parameters:
        return {name: value.detach().double().numpy() for name, value in self.layer.theta.items()}

    def save(self, path: Path) -> None:
        arrays = {f"best.{name}": value for name, value in self.best.items()}
        for name, value in self.layer.theta.items():
            state = {"now": value.detach(), **self.optimiser.state[value]}
            arrays |= {f"{kind}.{name}": tensor.numpy() for kind, tensor in state.items()}
        write_archive(path, {"fingerprint": self.fingerprint, "history": self.history}, arrays)

    def restore(self, path: Path) -> None:
        header, arrays = read_archive(path)
        if header.get("fingerprint") != self.fingerprint:
            cause = "this checkpoint is of a run with other data or settings"
            raise InputError(cause, "Repeat that run's command to finish it, or delete the file.", Place(str(path)))
        self.history = [Epoch(*epoch) for epoch in header["history"]]
        self.best = {name: arrays[f"best.{name}"] for name in self.best}
        for name, value in self.layer.theta.items():
            state: dict[str, Any] = {
                key.split(".")[0]: self.torch.tensor(array) for key, array in arrays.items() if key.endswith(f".{name}")
            }
            value.data = state.pop("now")
            del state["best"]
            self.optimiser.state[value] = state
