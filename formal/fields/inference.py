"""From text to interpretations: the schema of A.4, for any number of sentences."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any, overload

import numpy as np

from formal.fields.arrays import Array
from formal.fields.certificates import descend
from formal.fields.complexes import Complex, Selection, complete
from formal.fields.encoders import DEFAULT_ENCODER, Sentence, Source, shared_encoder
from formal.fields.energy import Energy, check_beta
from formal.fields.gaussians import inverse, product
from formal.fields.lexicon import Lexicon, read_lexicon, summer_day
from formal.fields.model import Fitted, Untrained, batches
from formal.fields.readings import check_temperature, diagnose, readings
from formal.fields.residuals import check_runs, rerun_log_spectrum
from formal.fields.results import Interaction, Interpretation
from formal.fields.solver import solve
from formal.fields.spectrum import Terms, by_order, check_norm, interaction_terms, log_norms
from formal.runtime.errors import InputError

SOLVERS = ("lbfgs", "fixed")
MAX_FOCUS_NUMBERS = 20_000_000
LISTED_NUMBERS = 4_096
WAITING_SUBSETS = 500_000


def open_source(model: str | Source | None = None, lexicon: str | Path | Lexicon | None = None) -> Source:
    """The encoder or the lexicon that is named; else the default encoder, or without its extra the summer day."""
    if model is not None and lexicon is not None:
        raise InputError("a model and a lexicon are both given", "Choose one.")
    if lexicon is not None:
        return lexicon if isinstance(lexicon, Lexicon) else read_lexicon(lexicon)
    if model is None and not all(map(find_spec, ("onnxruntime", "tokenizers", "huggingface_hub"))):
        return summer_day()
    return shared_encoder(str(model or DEFAULT_ENCODER)) if isinstance(model, str | Path | None) else model


@dataclass(frozen=True)
class Report:
    """What to compute beyond the reading and the L² spectrum."""

    top: int | None = None  # the strongest and the tensest interactions of each size; 0 for all
    norms: Sequence[str] = ("peak",)
    rerun: bool = False
    readings: bool = False
    diagnostics: bool = False
    temperature: float | None = None
    solver: str = "lbfgs"

    def __post_init__(self) -> None:
        for norm in self.norms:
            check_norm(norm)
        if self.temperature is not None:
            check_temperature(self.temperature)
        if self.solver not in SOLVERS or (self.top or 0) < 0:
            raise InputError(f"the solver is {' or '.join(SOLVERS)}, and top is not negative", "Check them.")


@dataclass(frozen=True)
class Interpreter:
    """A source of word vectors, a model and a rule for complexes. It can be sent to a worker."""

    source: Source
    model: Untrained | Fitted
    selection: Selection
    report: Report

    def __call__(self, texts: Sequence[str]) -> list[Interpretation | InputError]:
        """A result for each text, or why it has none."""
        results = dict(self.each(texts))
        return [results[row] for row in range(len(texts))]

    def each(self, texts: Sequence[str]) -> Iterator[tuple[int, Interpretation | InputError]]:
        """Positions and results as they are found. A caller that lets them go needs little memory."""
        waiting: list[tuple[int, Sentence, Complex]] = []
        subsets = 0
        for row, sentence in enumerate(self.source.encode(texts)):
            try:
                if isinstance(sentence, InputError):
                    raise sentence
                waiting.append((row, sentence, complex := self._complex(sentence)))
            except InputError as error:
                yield row, error.with_traceback(None)
                continue
            if (subsets := subsets + len(complex)) > WAITING_SUBSETS:
                yield from self._in_batches(waiting)
                waiting, subsets = [], 0
        yield from self._in_batches(waiting)

    def _in_batches(self, waiting: list[tuple[int, Sentence, Complex]]) -> Iterator[tuple[int, Interpretation]]:
        sentences = [sentence for _, sentence, _ in waiting]
        full = isinstance(self.model, Fitted) and self.model.architecture.covariance == "full"
        for complex, batch in batches(sentences, [complex for *_, complex in waiting], full):
            step = len(batch) if self.report.top != 0 else max(1, WAITING_SUBSETS // 100 // len(complex))
            for rows in (batch[first : first + step] for first in range(0, len(batch), step)):
                found = self._interpret([sentences[i] for i in rows], complex)
                yield from zip((waiting[i][0] for i in rows), found, strict=True)

    def _complex(self, sentence: Sentence) -> Complex:
        complex, top = self.selection(sentence.tokens, sentence.vectors), self.report.top
        if self.report.rerun:
            check_runs(complex)
        listed = len(complex) if top == 0 else min(len(complex), 2 * complex.order * (top or 3))
        if listed * sentence.vectors.shape[1] * complex.order > MAX_FOCUS_NUMBERS:
            raise InputError(f"the foci of {listed:,} interactions would not fit in memory", "List fewer with --top.")
        return complex

    def _interpret(self, sentences: list[Sentence], complex: Complex) -> list[Interpretation]:
        report, energy = self.report, self.model.energy(sentences, complex)
        found = descend(energy) if report.solver == "fixed" else solve(energy)
        terms = interaction_terms(energy)
        norms = dict.fromkeys(("l2", *report.norms))
        spectra = {norm: by_order(log_norms(energy, norm, terms=terms), complex) for norm in norms}
        interactions, results = _interactions(energy, terms, sentences, report.top), []
        for row, sentence in enumerate(sentences):
            one = energy.take(slice(row, row + 1))
            logs = {norm: values[row] for norm, values in spectra.items()}
            if report.rerun:
                logs |= self._rerun(sentence, one, [norm for norm in norms if norm != "peak"])
            wanted = report.diagnostics or report.temperature is not None
            diagnostics = diagnose(one, report.temperature) if wanted else None
            results.append(
                Interpretation(
                    tokens=sentence.tokens,
                    state=found.states[row],
                    energy=float(found.energies[row]),
                    status=str(found.statuses[row]),
                    gradient_norm=float(found.gradient_norms[row]),
                    evaluations=int(found.evaluations[row]),
                    weights=found.weights[row],
                    log_spectrum=logs["l2"],
                    log_spectra=logs,
                    interactions=interactions[row],
                    landscape=one,
                    readings=diagnostics.readings if diagnostics else readings(one) if report.readings else None,
                    diagnostics=diagnostics,
                )
            )
        return results

    def _rerun(self, sentence: Sentence, energy: Energy, norms: list[str]) -> dict[str, Array]:
        """Encodes each subsequence as a sentence of its own. The complex is downward closed, so that is complete."""
        subsets, energies = energy.complex.subsets(), {}
        texts = [" ".join(sentence.tokens[i] for i in subset) for subset in subsets]
        for subset, part in zip(subsets, self.source.encode(texts), strict=True):
            if isinstance(part, InputError):
                raise part
            energies[subset] = self.model.energy([part], complete(len(part.tokens), energy.complex.order))
        states = energy.fields.centres[0]
        return {f"rerun_{n}": rerun_log_spectrum(energies.__getitem__, energy.complex, n, states) for n in norms}


def _interactions(energy: Energy, terms: Terms, sentences: list[Sentence], top: int | None) -> list[list[Interaction]]:
    """Without `top`: all of them if their foci are few numbers, else the top three."""
    complex, batch = energy.complex, np.arange(energy.batch)[:, None]
    if top is None:
        top = 0 if len(complex) * energy.fields.dimension <= LISTED_NUMBERS else 3
    found: list[list[Interaction]] = [[] for _ in sentences]
    for members, span in zip(complex.members[1:], complex.spans[1:], strict=True):
        if not len(members):
            continue
        peaks, tensions, coefficients = terms.log_peaks[:, span], terms.tensions[:, span], energy.coefficients[:, span]
        if 0 < top < len(members):
            chosen = np.hstack([np.argpartition(-key, top)[:, :top] for key in (peaks, tensions)])
        else:
            chosen = np.tile(np.arange(len(members)), (energy.batch, 1))
        # The spectrum's tensions are exact only beside the spread of the whole sentence; these are exact alone.
        exact = product(energy.fields.take((batch[..., None], members[chosen])))
        parts = (members[chosen], exact.tension, coefficients[batch, chosen], peaks[batch, chosen])
        for own, sentence, foci, *columns in zip(
            found, sentences, exact.focus, *(p.tolist() for p in parts), strict=True
        ):
            distinct = {
                tuple(words): Interaction(tuple(sentence.tokens[i] for i in words), tuple(words), focus, *figures)
                for focus, words, *figures in zip(foci, *columns, strict=True)
            }
            own += sorted(distinct.values(), key=lambda one: (-one.log_strength, one.positions))
    return found


def interpreter(
    *,
    model: str | Source | None = None,
    lexicon: str | Path | Lexicon | None = None,
    fitted: str | Path | Fitted | None = None,
    order: int | None = None,
    complex: str | None = None,
    beta: float | None = None,
    variance: float | str | None = None,
    coefficients: Sequence[float] = (),
    **report: Any,
) -> Interpreter:
    """Takes the options of `formal infer`; those not listed here are the fields of `Report`."""
    if fitted is not None:
        if coefficients or any(value is not None for value in (order, complex, beta, variance)):
            raise InputError(
                "a fitted model sets its own order, complex, β, variance and coefficients", "Leave them out."
            )
        fitted = fitted if isinstance(fitted, Fitted) else Fitted.load(fitted)
        source = open_source(**fitted.source) if model is None and lexicon is None else open_source(model, lexicon)
        return Interpreter(source, fitted, fitted.architecture.selection, Report(**report))
    selection, options = Selection(complex or "complete", 3 if order is None else order), Report(**report)
    if len(coefficients) > selection.order or not all(abs(value) <= 1e9 for value in coefficients):
        raise InputError(f"give at most {selection.order} finite coefficients, one for each order", "Write 1,1,-0.5.")
    source = open_source(model, lexicon)
    return Interpreter(source, _untrained(source, beta, variance, tuple(coefficients)), selection, options)


def _untrained(
    source: Source, beta: float | None, variance: float | str | None, coefficients: tuple[float, ...]
) -> Untrained:
    """A lexicon has the paper's unit fields. An encoder has variance r², amplitudes 1/m and β = 0.1/r²."""
    stated = source.precisions if isinstance(source, Lexicon) else None
    if stated is not None and variance is not None:
        raise InputError("the lexicon states its own widths", "Leave out --variance.")
    scaled = variance == "auto" or not isinstance(source, Lexicon)
    try:
        width = (source.variance if scaled else 1.0) if variance is None or variance == "auto" else float(variance)
    except ValueError:
        raise InputError(f"the variance `{variance}` is no number", "Give a positive number, or auto.") from None
    inverse(np.array([width]), "variance")
    beta = 0.1 / width if beta is None else beta
    check_beta(beta)
    return Untrained(width, beta, scaled, coefficients)


def for_sentence(text: str, **options: Any) -> Interpreter:
    """As `interpreter`, except that a sentence of the paper's three words has the paper's lexicon by default."""
    unnamed = all(options.get(name) is None for name in ("model", "lexicon", "fitted"))
    if unnamed and (not text.strip() or isinstance(summer_day().encode([text])[0], Sentence)):
        options["lexicon"] = summer_day()
    return interpreter(**options)


@overload
def infer(text: str, **options: Any) -> Interpretation: ...
@overload
def infer(text: Sequence[str], **options: Any) -> list[Interpretation | InputError]: ...
def infer(text: str | Sequence[str], **options: Any) -> Interpretation | list[Interpretation | InputError]:
    """The reading, spectrum and interactions of a sentence, with the options of `formal infer`.

    For a list of sentences the result is a list, in which a bad sentence has its error and loses no other.

    >>> round(infer("helios thalassa zesti").interactions[-1].tension, 6)
    0.293267
    """
    if not isinstance(text, str):
        return interpreter(**options)(list(text))
    [result] = for_sentence(text, **options)([text])
    if isinstance(result, InputError):
        raise result
    return result
