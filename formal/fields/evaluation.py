"""The tests that §11 proposes. Each gives figures with 95% intervals, beside a baseline that has no fields."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from formal.fields.arrays import Array, dot
from formal.fields.datasets import Examples
from formal.fields.encoders import Sentence, Source
from formal.fields.energy import Energy
from formal.fields.gaussians import log_overlaps, product, stack
from formal.fields.inference import Interpreter
from formal.fields.model import Fitted
from formal.fields.solver import solve
from formal.fields.spectrum import log_rho3, log_spectrum
from formal.fields.statistics import Estimate, bootstrap, quality
from formal.fields.training import Encoded, Epoch, Settings, encode, prepare, train, untrained
from formal.runtime.errors import InputError

MIN_ROWS = 5
MAX_TRANSLATIONS = 10_000
FOLDS = 5


@dataclass(frozen=True)
class Evaluation:
    measure: str
    rows: int  # that were used
    estimates: list[Estimate]
    notes: list[str]

    def __getitem__(self, name: str) -> Estimate:
        return {estimate.name: estimate for estimate in self.estimates}[name]


def _unit(vectors: Array) -> Array:
    return vectors / np.sqrt(dot(vectors, vectors) + 1e-300)[..., None]


def _enough(rows: int, what: str, examples: Examples) -> None:
    if rows < MIN_ROWS:
        raise InputError(f"only {rows} rows {what}", f"An interval needs at least {MIN_ROWS}.", examples.place(0))


def _energy(reader: Interpreter, sentence: Sentence) -> Energy:
    return reader.model.energy([sentence], reader.selection(sentence.tokens, sentence.vectors))


def _cosines(vectors: Sequence[Array], index: Array) -> Array:
    unit = _unit(np.array(vectors, dtype=float))
    return dot(unit[index[:, 0]], unit[index[:, 1]])[:, None]


def _baseline(test: Encoded, labels: Sequence[str]) -> dict[str, Array]:
    if labels:
        return {"commonest label": np.eye(len(labels))[np.full(len(test.targets), np.bincount(test.targets).argmax())]}
    if test.index.shape[1] == 1:
        return {"length": np.array([[len(test.sentences[i].tokens)] for i in test.index[:, 0]])}
    return {"mean pooling": _cosines([sentence.vectors.mean(axis=0) for sentence in test.sentences], test.index)}


def _compare(
    outputs: dict[str, Array], test: Encoded, contrasts: list[tuple[str, str]], notes: list[str]
) -> Evaluation:
    estimates = bootstrap(
        lambda rows: {name: quality(values[rows], test.targets[rows]) for name, values in outputs.items()},
        test.index[:, 0].tolist(),
        contrasts,
    )
    measure = "Spearman correlation" if next(iter(outputs.values())).shape[1] == 1 else "accuracy"
    return Evaluation(measure, len(test.targets), estimates, notes)


def score(reader: Interpreter, examples: Examples, others: dict[str, Fitted] | None = None) -> Evaluation:
    """How well a model predicts the targets. An untrained one answers with the cosine of two readings."""
    _enough(len(examples.rows), "are given", examples)
    model = reader.model
    labels, width = (model.labels, model.architecture.sentences) if isinstance(model, Fitted) else ((), 2)
    test = encode(reader.source, examples, labels, width, reader.selection)
    if isinstance(model, Fitted):
        outputs = {"model": test.outputs(model)}
    else:
        outputs = {"model": _cosines([solve(_energy(reader, one)).states[0] for one in test.sentences], test.index)}
    for name, other in (others or {}).items():
        if (other.labels, other.architecture.sentences) != (labels, width) or (
            isinstance(model, Fitted) and other.source != model.source
        ):
            raise InputError(f"{name} was fitted for another task or encoder", "Compare models of one kind.")
        outputs[name] = test.outputs(other)
    outputs |= _baseline(test, labels)
    return _compare(outputs, test, [("model", name) for name in outputs if name != "model"], [])


def order_ablation(
    source: Source,
    training: Examples,
    test: Examples,
    validation: Examples | None = None,
    settings: Settings | None = None,
    report: Callable[[str, Epoch], None] | None = None,
) -> Evaluation:
    """§11.1: fits each order up to that of the settings, and a plain head, with one budget of parameters."""
    settings = settings or Settings()
    _enough(len(test.rows), "are given for the test", test)
    data = prepare(source, training, validation, settings)
    full = untrained(data, settings).architecture
    held = encode(source, test, data.labels, full.sentences, full.selection)
    variants = {f"order {k}": replace(settings, order=k, budget=full.size) for k in range(1, settings.order + 1)}
    orders = list(variants)
    outputs, notes = {}, []
    for name, own in (variants | {"plain head": replace(settings, plain=True, budget=full.size)}).items():
        model = train(data, own, report=partial(report, name) if report else None)
        outputs[name] = held.outputs(model)
        notes.append(f"{name}: {model.architecture.size:,} parameters, epoch {model.record['epoch']}")
    contrasts = [*((name, orders[0]) for name in orders[1:]), (orders[-1], "plain head")]
    return _compare(outputs | _baseline(held, data.labels), held, contrasts, notes)


def _wins(measures: dict[str, Array], groups: Sequence[object], contrasts: Sequence[tuple[str, str]]) -> list[Estimate]:
    """The share of rows whose first value is the greater. A tie counts half."""
    wins = {
        name: np.where(np.isclose(pairs[:, 0], pairs[:, 1], rtol=1e-12, atol=0), 0.5, pairs[:, 0] > pairs[:, 1])
        for name, pairs in measures.items()
    }
    return bootstrap(lambda rows: {name: won[rows].mean() for name, won in wins.items()}, groups, contrasts)


def third_order(reader: Interpreter, pairs: Examples) -> Evaluation:
    """§11.2: how often the first sentence of a pair, the figurative one, has the higher ρ₃.

    ρ₃ grows with length, so only pairs of equal length count. The baseline is the spread of the word vectors.
    """
    if reader.selection.order < 3:
        raise InputError("ρ₃ needs a model of order 3 or more", "Raise --order.")
    sentences, index = pairs.encode(reader.source, reader.selection)
    lengths = np.array([len(sentence.tokens) for sentence in sentences])[index]
    index = index[(lengths[:, 0] == lengths[:, 1]) & (lengths[:, 0] >= 3)]
    _enough(len(index), "have two sentences of one length, of 3 words or more", pairs)
    norms = ("l2", "peak", "empirical", "kernel")
    values = np.zeros((len(norms) + 1, len(sentences)))
    for i in np.unique(index):
        energy = _energy(reader, sentences[i])
        values[:-1, i] = [log_rho3(log_spectrum(energy, norm)[0]) for norm in norms]
        values[-1, i] = sentences[i].vectors.var(axis=0).sum()
    names = [*(f"ρ₃, {norm} norm" for norm in norms), "spread of the vectors"]
    estimates = _wins(dict(zip(names, values[:, index], strict=True)), index[:, 0].tolist(), [(names[0], names[-1])])
    notes = [
        "Chance is 0.5.",
        f"{len(pairs.rows) - len(index)} pairs of unequal length or under 3 words were left out.",
    ]
    return Evaluation("share of pairs in which the figurative sentence is higher", len(index), estimates, notes)


def _changed_word(a: Sentence, b: Sentence) -> int | None:
    if len(a.tokens) != len(b.tokens):
        return None
    places = [i for i, (one, two) in enumerate(zip(a.tokens, b.tokens, strict=True)) if one != two]
    return places[0] if len(places) == 1 else None


def substitution(reader: Interpreter, triples: Examples) -> Evaluation:
    """§11.3: how often a word's field is nearer to that of a good substitute than to that of a bad one.

    A row is a sentence, and that sentence with one word replaced well and badly. Single words will do.
    """
    sentences, index = triples.encode(reader.source, reader.selection)
    names = ("overlap", "compatibility κ", "centre distance", "cosine of the vectors")
    values, groups, one_width = [], [], True
    for row in index.tolist():
        original, *others = three = [sentences[i] for i in row]
        word, again = (_changed_word(original, other) for other in others)
        if word is None or word != again:
            continue
        fields = stack([_energy(reader, one).fields.take((0, [word])) for one in three])
        vectors = _unit(np.array([one.vectors[word] for one in three], dtype=float))
        distances = np.linalg.norm(fields.centres[1:] - fields.centres[0], axis=1)
        tensions = product(fields.take(np.array([[0, 1], [0, 2]]))).tension
        values.append([log_overlaps(fields)[0, 1:], -tensions, -distances, vectors[1:] @ vectors[0]])
        groups.append(row[0])
        one_width &= fields.isotropic and bool((fields.precisions == fields.precisions[0]).all())
    _enough(len(values), "differ in just one word, the same in both substitutes", triples)
    estimates = _wins(dict(zip(names, np.swapaxes(values, 0, 1), strict=True)), groups, [(names[0], names[2])])
    notes = ["Chance is 0.5.", f"{len(index) - len(values)} rows that do not differ in just one word were left out."]
    notes += ["All fields have one width, so overlap and distance must agree. Try --fitted."] * one_width
    return Evaluation("share of rows in which the better substitute is nearer", len(values), estimates, notes)


def alignment(reader: Interpreter, translations: Examples, seed: int = 0) -> Evaluation:
    """§11.5: how often the nearest expression of the other language is the translation.

    The rotation is fitted on the other rows, in five folds. Widths, where a model has learned them, are matched in
    the same way as centres: the paper expects them to be particular to a language.
    """
    sentences, index = translations.encode(reader.source, reader.selection)
    _enough(len(index), "are given", translations)
    if len(index) > MAX_TRANSLATIONS:
        raise InputError(f"there are more than {MAX_TRANSLATIONS:,} rows", "Take a sample.", translations.place(0))
    energies = [_energy(reader, sentence) for sentence in sentences]
    right = index[:, 1][:, None] == index[:, 1]

    def hits(left: Array, other: Array) -> Array:
        """A tie among k candidates counts 1/k."""
        similarity = _unit(left) @ _unit(other).T
        best = similarity >= similarity.max(axis=1, keepdims=True) - 1e-12
        return (best & right).sum(axis=1) / best.sum(axis=1)

    def sides(vectors: list[Array]) -> list[Array]:
        """Less each language's own mean."""
        return [side - side.mean(axis=0) for side in np.array(vectors, dtype=float)[index.T]]

    left, other = sides([energy.pooled()[0] for energy in energies])
    found = {"centres": hits(left, other), "centres, rotated": hits(_rotated(left, other, seed), other)}
    precisions = [energy.fields.precisions[0] for energy in energies]
    widths = sides([np.log(np.einsum("mii->mi", P) if P.ndim == 3 else P).mean(axis=0) for P in precisions])
    if widths[0].shape[1] > 1 and np.abs(widths[0]).max() > 1e-9:
        found["widths"] = hits(*widths)
    found["mean pooling"] = hits(*sides([sentence.vectors.mean(axis=0) for sentence in sentences]))
    found["spelling"] = hits(*np.array([_letter_pairs(sentence) for sentence in sentences])[index.T])
    contrasts = [("centres", "mean pooling"), *([("centres", "widths")] if "widths" in found else [])]
    estimates = bootstrap(lambda rows: {k: v[rows].mean() for k, v in found.items()}, index[:, 0].tolist(), contrasts)
    return Evaluation(
        "share of rows whose translation is nearest", len(index), estimates, [f"Chance is {right.mean():.3f}."]
    )


def _rotated(left: Array, other: Array, seed: int) -> Array:
    """Orthogonal Procrustes. A trace of the identity settles the directions that the pairs leave open."""
    folds, result = np.random.default_rng(seed).permutation(len(left)) % FOLDS, np.empty_like(left)
    for fold in range(FOLDS):
        cross = left[folds != fold].T @ other[folds != fold]
        U, _, V = np.linalg.svd(cross + 1e-6 * np.linalg.norm(cross) * np.eye(len(cross)))
        result[folds == fold] = left[folds == fold] @ U @ V
    return result


def _letter_pairs(sentence: Sentence) -> Array:
    codes = np.array([ord(letter) for letter in f" {' '.join(sentence.tokens).casefold()} "])
    return np.bincount((codes[:-1] * 131 + codes[1:]) % 2039, minlength=2039).astype(float)
