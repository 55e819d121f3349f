"""What turns sentences into energies: the untrained model, or a fitted one and its file."""

import json
import zipfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from formal.fields.arrays import Array
from formal.fields.complexes import Complex, Selection
from formal.fields.encoders import Sentence
from formal.fields.energy import Energy, sentence_energy
from formal.fields.gaussians import Fields
from formal.fields.network import Architecture, Parameters, field_features, head, learned_energy, plain_features
from formal.fields.solver import solve
from formal.runtime.errors import InputError, Place
from formal.runtime.files import reading, replacing

FORMAT, VERSION = "formal field model", 1
MAX_FILE_BYTES = 2**31
BATCH_NUMBERS = 2_000_000


@dataclass(frozen=True)
class Untrained:
    """Fields centred on the word vectors. What a lexicon states about a word takes precedence."""

    variance: float = 1.0
    beta: float = 0.1
    shared_amplitude: bool = False  # 1/m for each word, so that the depth of the well does not grow with length
    coefficients: tuple[float, ...] = ()  # by order; 1 for the orders not listed

    def energy(self, sentences: Sequence[Sentence], complex: Complex) -> Energy:
        first, centres = sentences[0], np.array([sentence.vectors for sentence in sentences], dtype=float)
        shape = centres.shape[:2]
        amplitudes = np.ones(shape) if first.amplitudes is None else np.array([s.amplitudes for s in sentences])
        if first.precisions is None:
            precisions = np.full((*shape, 1), 1 / self.variance)
        else:
            precisions = np.array([sentence.precisions for sentence in sentences])
        fields = Fields(np.log(amplitudes / (shape[1] if self.shared_amplitude else 1)), centres, precisions)
        by_order = np.array([*self.coefficients, *[1.0] * complex.order])
        return sentence_energy(fields, complex, by_order[complex.sizes - 1], self.beta)


def batches(
    sentences: Sequence[Sentence], complexes: Sequence[Complex], full: bool = False
) -> Iterator[tuple[Complex, list[int]]]:
    """The positions of sentences that share a complex, as many at a time as fit in a few megabytes."""
    groups = defaultdict(list)
    for row, complex in enumerate(complexes):
        groups[complex].append(row)
    for complex, rows in groups.items():
        vectors, precisions = sentences[rows[0]].vectors, sentences[rows[0]].precisions
        numbers = vectors.size * (vectors.shape[1] if full else 1) + (0 if precisions is None else precisions.size)
        step = max(1, BATCH_NUMBERS // (numbers + 8 * len(complex) + 4 * complex.words**2))
        for start in range(0, len(rows), step):
            yield complex, rows[start : start + step]


def select(selection: Selection, sentences: Sequence[Sentence]) -> list[Complex]:
    return [selection(sentence.tokens, sentence.vectors) for sentence in sentences]


@dataclass(frozen=True, eq=False)
class Fitted:
    """A trained model. Using it needs NumPy only."""

    architecture: Architecture
    parameters: Parameters
    source: dict[str, str]  # {"model": name} or {"lexicon": file}
    labels: tuple[str, ...] = ()
    target: tuple[float, float] = (0.0, 1.0)  # the mean and deviation of the training scores
    record: dict[str, Any] = field(default_factory=dict)  # how it was trained

    def vectors(self, sentences: Sequence[Sentence]) -> Array:
        z = np.array([sentence.vectors for sentence in sentences], dtype=float)
        if z.shape[-1] != self.architecture.inputs:
            cause = f"the model was fitted on vectors of {self.architecture.inputs} numbers, not {z.shape[-1]}"
            raise InputError(cause, f"Use {' '.join(self.source.values())}.")
        return z

    def energy(self, sentences: Sequence[Sentence], complex: Complex) -> Energy:
        if self.architecture.plain:
            raise InputError("this is a plain baseline, which has no fields", "Fit a model without --plain.")
        return learned_energy(self.parameters, self.architecture, self.vectors(sentences), complex)

    def features(self, sentences: Sequence[Sentence]) -> Array:
        """χ of each sentence."""
        architecture = self.architecture
        rows: dict[int, Array] = {}
        complexes = select(architecture.selection, sentences)
        for complex, batch in batches(sentences, complexes, architecture.covariance == "full"):
            own = [sentences[row] for row in batch]
            if architecture.plain:
                values = plain_features(self.parameters, architecture, self.vectors(own))
            else:
                values = energy_features(self.energy(own, complex))
            rows.update(zip(batch, values, strict=True))
        return np.array([rows[row] for row in range(len(sentences))])

    def decide(self, features: list[Array]) -> Array:
        """Scores (rows, 1) on the scale of the training data, or the probabilities of the labels (rows, labels)."""
        outputs = head(self.parameters, self.architecture, features)
        if not self.labels:
            return self.target[0] + self.target[1] * outputs
        weights = np.exp(outputs - outputs.max(axis=1, keepdims=True))
        return weights / weights.sum(axis=1, keepdims=True)

    def save(self, path: str | Path) -> None:
        header = {"architecture": asdict(self.architecture), "source": self.source, "labels": self.labels}
        write_archive(Path(path), header | {"target": self.target, "record": self.record}, self.parameters)

    @classmethod
    def load(cls, path: str | Path) -> "Fitted":
        header, arrays = read_archive(Path(path))
        try:
            architecture = Architecture(**header["architecture"])
            parameters = {name: arrays[name].astype(float) for name in architecture.shapes}
            [(kind, name)] = header["source"].items()
            mean, deviation = map(float, header["target"])
            labels = tuple(map(str, header["labels"]))
            if (
                {name: value.shape for name, value in parameters.items()} != architecture.shapes
                or not all(np.isfinite(value).all() for value in (*parameters.values(), mean, deviation))
                or len(labels) != architecture.classes
                or kind not in ("model", "lexicon")
            ):
                raise ValueError
            return cls(architecture, parameters, {kind: str(name)}, labels, (mean, deviation), dict(header["record"]))
        except (AttributeError, KeyError, TypeError, ValueError):
            raise _damaged(Path(path)) from None


def energy_features(energy: Energy) -> Array:
    found = solve(energy)
    return field_features(energy, found.states, found.energies)


def write_archive(path: Path, header: dict[str, Any], arrays: dict[str, Any]) -> None:
    """A NumPy .npz archive with a JSON header among its arrays."""
    text = json.dumps({"format": FORMAT, "version": VERSION, **header})
    with replacing(path) as draft, draft.open("wb") as file:
        np.savez(file, header=np.frombuffer(text.encode(), dtype=np.uint8), **arrays)


def read_archive(path: Path) -> tuple[dict[str, Any], dict[str, Array]]:
    with reading(path), path.open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                if sum(entry.file_size for entry in archive.infolist()) > MAX_FILE_BYTES:
                    raise InputError(
                        "it unpacks to more than 2 GiB", "Name a model from `formal fit`.", Place(str(path))
                    )
                arrays = {
                    name.removesuffix(".npy"): np.lib.format.read_array(archive.open(name), allow_pickle=False)
                    for name in archive.namelist()
                }
            header = json.loads(arrays.pop("header").tobytes())
            known, version = header["format"] == FORMAT, int(header["version"])
        except InputError:
            raise
        except (zipfile.BadZipFile, EOFError, KeyError, MemoryError, TypeError, ValueError):
            raise _damaged(path) from None
    if not known:
        raise _damaged(path)
    if version > VERSION:
        raise InputError(f"the model has format version {version}", "Update formal to read it.", Place(str(path)))
    return header, arrays


def _damaged(path: Path) -> InputError:
    return InputError("this is no fitted model, or it is damaged", "Make one with `formal fit`.", Place(str(path)))
