"""One vector for each word of a sentence, from a pretrained transformer."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from formal.runtime.errors import InputError
from formal.runtime.extras import extra
from formal.runtime.models import SAFETENSORS, model_folder

DEFAULT_ENCODER = "Xenova/all-MiniLM-L6-v2"
ONNX_FILES = ("onnx/model.onnx", "model.onnx")
PIECES_PER_RUN = 1024
MAX_CHARACTERS = 100_000
NOT_TEXT = re.compile(r"[\0\ud800-\udfff]")  # Python turns bytes that are not UTF-8 into surrogates
CALIBRATION = (
    "A woman is carrying two baskets of apples across the old bridge",
    "The committee postponed its decision until prices had stopped rising",
    "Nobody noticed that the small dog was asleep under the table",
)


class Sentence(NamedTuple):
    """Words, their vectors (m, n), and the amplitudes and precisions that a lexicon may state for them."""

    tokens: tuple[str, ...]
    vectors: NDArray[Any]
    amplitudes: NDArray[Any] | None = None
    precisions: NDArray[Any] | None = None


class Source(Protocol):
    """Where the vectors come from: an `Encoder` or a `Lexicon`."""

    @property
    def name(self) -> str:
        """As the user gave it."""

    @property
    def origin(self) -> dict[str, str]:
        """{"model": name} or {"lexicon": name}, from which it can be opened again."""

    @property
    def variance(self) -> float:
        """The `spread` of its words."""

    def encode(self, texts: Sequence[str]) -> list[Sentence | InputError]:
        """Each text's sentence, or why there is none, so that one bad text loses no other."""


def spread(sentences: Sequence[NDArray[Any]]) -> float:
    """r², the mean squared distance of a word from the mean of its sentence; of all words, if none has two.

    As the variance of every field it keeps the fields of a sentence in reach of each other in any dimension.
    """
    groups = [vectors for vectors in sentences if len(vectors) > 1] or [np.concatenate(sentences)]
    return float(np.mean([vectors.var(axis=0, dtype=float).sum() for vectors in groups]))


def not_text() -> InputError:
    return InputError("this is not UTF-8 text", "Save it as UTF-8.")


def empty_sentence() -> InputError:
    return InputError("the sentence has no words", "Give at least one word.")


class Encoder:
    """A transformer by hub name or folder: ONNX weights through onnxruntime, safetensors through torch.

    A word's vector is the mean of the last layer's states over its pieces. Markers such as [CLS] are no words.
    """

    def __init__(self, name: str = DEFAULT_ENCODER, threads: int = 0) -> None:
        with extra("text"):
            from tokenizers import Tokenizer

        self.name = name
        folder = model_folder(name, (*ONNX_FILES, *SAFETENSORS))
        onnx = next((folder / file for file in ONNX_FILES if (folder / file).exists()), None)
        try:
            self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
            config = json.loads((folder / "config.json").read_text(encoding="utf-8"))
            self._run = _onnx_states(onnx, threads) if onnx else _torch_states(folder)
        except InputError:
            raise
        except Exception as error:  # tokenizers and onnxruntime raise plain exceptions
            remedy = "The folder needs config.json, tokenizer.json and the weights of a text encoder."
            raise InputError(f"cannot load the model `{name}`: {error}", remedy) from None
        # Published tokenizer files often cut every text at 128 pieces.
        self._tokenizer.no_truncation()
        self._tokenizer.no_padding()
        self._tokenizer.encode_special_tokens = True  # "[SEP]" in a user's text is text
        self.max_pieces: int = config.get("max_position_embeddings", config.get("n_positions", 512))
        if "roberta" in config.get("model_type", "") or config.get("model_type") == "mpnet":
            self.max_pieces -= 2  # these count positions from 2

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker loads the model itself, once."""
        return shared_encoder, (self.origin["model"], 1)

    @property
    def origin(self) -> dict[str, str]:
        return {"model": str(Path(self.name).resolve()) if Path(self.name).is_dir() else self.name}

    @cached_property
    def variance(self) -> float:
        """Measured on fixed sentences, so that one sentence's result does not depend on the others in a file."""
        return spread([one.vectors for one in self.encode(CALIBRATION) if isinstance(one, Sentence)])

    def encode(self, texts: Sequence[str]) -> list[Sentence | InputError]:
        results: dict[int, Sentence | InputError] = {}
        encodings, by_length = {}, defaultdict(list)
        for row, text in enumerate(texts):
            if NOT_TEXT.search(text):
                results[row] = not_text()
                continue
            encoding = encodings[row] = self._tokenizer.encode(text[:MAX_CHARACTERS])
            if len(text) > MAX_CHARACTERS or len(encoding) > self.max_pieces:
                cause = f"the sentence is longer than the {self.max_pieces} word pieces that {self.name} can read"
                results[row] = InputError(cause, "Split it into shorter sentences.")
            elif not text.strip() or all(word is None for word in encoding.word_ids):
                results[row] = empty_sentence()
            else:
                by_length[len(encoding)].append(row)
        # Equal lengths need no padding, so a sentence's vectors do not depend on its neighbours.
        for length, rows in by_length.items():
            step = max(1, PIECES_PER_RUN // length)
            for start in range(0, len(rows), step):
                batch = rows[start : start + step]
                states = self._run(np.array([encodings[row].ids for row in batch], dtype=np.int64))
                for row, state in zip(batch, states, strict=True):
                    results[row] = _words(texts[row], encodings[row], state)
        return [results[row] for row in range(len(texts))]


@lru_cache(maxsize=2)
def shared_encoder(name: str, threads: int = 0) -> Encoder:
    return Encoder(name, threads)


def _words(text: str, encoding: Any, states: NDArray[Any]) -> Sentence:
    pieces = defaultdict(list)
    for piece, word in enumerate(encoding.word_ids):
        if word is not None:
            pieces[word].append(piece)
    offsets = encoding.offsets
    spelt = [(text[offsets[own[0]][0] : offsets[own[-1]][1]].strip(), own) for own in pieces.values()]
    words = [(word, own) for word, own in spelt if word]
    pooling = np.zeros((len(words), len(states)), dtype=states.dtype)
    for row, (_, own) in enumerate(words):
        pooling[row, own] = 1 / len(own)
    return Sentence(tuple(word for word, _ in words), pooling @ states)


def _onnx_states(path: Path, threads: int) -> Callable[[NDArray[Any]], NDArray[Any]]:
    with extra("text"):
        import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # the solver runs between calls
    session = onnxruntime.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])
    inputs = {entry.name for entry in session.get_inputs()}
    output = session.get_outputs()[0]
    if not inputs <= {"input_ids", "attention_mask", "token_type_ids"} or len(output.shape) != 3:
        raise ValueError("it does not map input_ids to one state for each token")

    def run(ids: NDArray[Any]) -> NDArray[Any]:
        feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        return np.asarray(session.run([output.name], {name: feed[name] for name in inputs})[0])

    return run


def _torch_states(folder: Path) -> Callable[[NDArray[Any]], NDArray[Any]]:
    with extra("lm"):
        import torch
        from transformers import AutoModel

    model = AutoModel.from_pretrained(folder, use_safetensors=True, trust_remote_code=False).float().eval()
    model = model.get_encoder() if model.config.is_encoder_decoder else model

    def run(ids: NDArray[Any]) -> NDArray[Any]:
        with torch.inference_mode():
            return np.asarray(model(input_ids=torch.from_numpy(ids)).last_hidden_state.numpy())

    return run
