"""A causal language model as a judge: exact log-probabilities of answers, without sampling."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from formal.runtime.errors import InputError
from formal.runtime.extras import extra
from formal.runtime.models import model_folder
from formal.similarity.templates import Answers, in_chat

TREE_TOKENS = 768  # attention is quadratic in the size of a tree, and small trees share little

Tokens = tuple[int, ...]


class LanguageModel:
    """A model by its folder or hub name, run in float32. With `chat`, each prompt is sent as a user's turn."""

    def __init__(self, name: str, *, chat: bool = False, device: str = "cpu") -> None:
        with extra("lm"):
            import torch  # noqa: F401
            import transformers  # noqa: F401
        self.name, self.chat, self.device = name, chat, device
        self.folder = model_folder(name)
        self.shares_prefixes = True

    @property
    def identity(self) -> str:
        """Changes whenever the answers could: a folder may be overwritten by a later checkpoint."""
        files = [file for file in sorted(self.folder.iterdir()) if file.suffix in (".safetensors", ".json", ".jinja")]
        stamps = [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files]
        return repr((str(self.folder.resolve()), self.chat, stamps))

    @cached_property
    def _loaded(self) -> tuple[Any, Any]:
        import torch
        from transformers import AutoModelForCausalLM, AutoTokenizer
        from transformers.utils import logging

        logging.disable_progress_bar()
        try:
            tokenizer = AutoTokenizer.from_pretrained(self.folder, trust_remote_code=False)
            model, found = AutoModelForCausalLM.from_pretrained(
                self.folder,
                dtype=torch.float32,
                use_safetensors=True,
                trust_remote_code=False,
                output_loading_info=True,
            )
            model.to(self.device).eval()
        except Exception as error:  # transformers, safetensors and torch each raise their own
            cause = f"cannot load `{self.name}` as a causal language model: {str(error).partition(chr(10))[0][:200]}"
            raise InputError(cause, "Choose a text-generation model, such as EleutherAI/pythia-160m.") from None
        if found["missing_keys"] or not _is_causal(model):
            cause = f"`{self.name}` is not a trained causal language model"
            raise InputError(cause, "Choose a text-generation model, such as EleutherAI/pythia-160m.")
        if self.chat and not tokenizer.chat_template:
            raise InputError(f"`{self.name}` has no chat template", "Ask it without `chat`.")
        return tokenizer, model

    def judge(self, prompts: Sequence[str], answers: Answers) -> Iterator[tuple[int, float, float]]:
        """For each prompt, its index and the log-probability of the likeliest spelling of each answer."""
        answers = in_chat(answers) if self.chat else answers
        spellings = [*answers[0], *answers[1]]
        contexts = [self._context(prompt) for prompt in prompts]
        for batch in _batches([tokens for _, tokens in contexts]):
            endings = [self._endings(*contexts[index], spellings) for index in batch]
            # Each token of an answer is predicted from the context and the answer's earlier tokens.
            steps = [
                [[(contexts[index][1] + ending[:k], token) for k, token in enumerate(ending)] for ending in row]
                for index, row in zip(batch, endings, strict=True)
            ]
            paths = sorted({path for row in steps for answer in row for path, _ in answer}, key=lambda p: (len(p), p))
            after = dict(zip(paths, self._next(paths), strict=True))
            for index, row in zip(batch, steps, strict=True):
                scores = [sum(float(after[path][token]) for path, token in answer) for answer in row]
                yield index, max(scores[: len(answers[0])]), max(scores[len(answers[0]) :])

    def next_tokens(self, prompt: str) -> dict[str, float]:
        """The distribution of the token after `prompt`. Tokens that decode to the same text are summed."""
        tokenizer, _ = self._loaded
        probabilities = np.exp(self._next([self._context(prompt)[1]])[0].astype(float))
        texts = tokenizer.batch_decode([[token] for token in range(min(len(tokenizer), len(probabilities)))])
        distribution: dict[str, float] = {}
        for text, probability in zip(texts, probabilities.tolist(), strict=False):
            distribution[text] = distribution.get(text, 0.0) + probability
        return distribution

    def _context(self, prompt: str) -> tuple[str, Tokens]:
        tokenizer, model = self._loaded
        if self.chat:
            turn = [{"role": "user", "content": prompt}]
            prompt = tokenizer.apply_chat_template(turn, tokenize=False, add_generation_prompt=True)
        tokens = tuple(tokenizer.encode(prompt, add_special_tokens=not self.chat))
        room = getattr(model.config, "max_position_embeddings", None)
        if not tokens or (room and len(tokens) + 4 > room):
            cause = f"a prompt has {len(tokens):,} tokens, which `{self.name}` cannot read and answer"
            raise InputError(cause, "Shorten the template or the names." if tokens else "Give it some text.")
        return prompt, tokens

    def _endings(self, text: str, context: Tokens, spellings: Sequence[str]) -> list[Tokens]:
        """The tokens of each answer as they are cut after this text, or alone if they would merge with its end."""
        tokenizer, _ = self._loaded
        joined = tokenizer([text + spelling for spelling in spellings], add_special_tokens=not self.chat)["input_ids"]
        return [
            tuple(tokens[len(context) :])
            if tuple(tokens[: len(context)]) == context and len(tokens) > len(context)
            else tuple(tokenizer.encode(spelling, add_special_tokens=False))
            for spelling, tokens in zip(spellings, joined, strict=True)
        ]

    def _next(self, paths: Sequence[Tokens]) -> NDArray[np.float32]:
        """Log-probabilities of the token after each path, where the paths come in order of length.

        Not every architecture honours the mask and positions of a prefix tree (recurrent layers, windows, ALiBi). So
        the last path, which is the longest and lies farthest from its prefix, is also run alone. If the two
        disagree, this model gets no more trees.
        """
        _, model = self._loaded
        last = _alone(model, paths[-1])
        if self.shares_prefixes and len(paths) > 1:
            try:
                together = _together(model, paths)
                if np.abs(np.exp(together[-1] / 2) - np.exp(last / 2)).max() < 2e-3:
                    return together
            except (RuntimeError, TypeError, ValueError, IndexError, AssertionError):
                pass
            self.shares_prefixes = False
        return np.stack([*(_alone(model, path) for path in paths[:-1]), last])


def _batches(contexts: Sequence[Tokens]) -> Iterator[list[int]]:
    """Indices of contexts, in lexical order and in groups whose prefix tree has about `TREE_TOKENS` nodes."""
    batch: list[int] = []
    nodes: set[Tokens] = set()
    for index in sorted(range(len(contexts)), key=contexts.__getitem__):
        prefixes = {contexts[index][: k + 1] for k in range(len(contexts[index]))}
        if batch and len(nodes) + len(prefixes - nodes) > TREE_TOKENS:
            yield batch
            batch, nodes = [], set()
        batch.append(index)
        nodes |= prefixes
    if batch:
        yield batch


def _run(model: Any, tokens: Sequence[int], ends: Sequence[int], **inputs: Any) -> NDArray[np.float32]:
    """Log-probabilities of the token that follows each of the positions `ends`."""
    import torch

    keep = torch.tensor(ends, device=model.device)
    with torch.inference_mode():
        ids = torch.tensor([tokens], device=model.device)
        logits = model(ids, use_cache=False, logits_to_keep=keep, **inputs).logits[0]
        logits = logits if len(logits) == len(keep) else logits[keep]  # some models ignore `logits_to_keep`
        return np.asarray(logits.log_softmax(-1).cpu().numpy())


def _alone(model: Any, path: Tokens) -> NDArray[np.float32]:
    return np.asarray(_run(model, path, [len(path) - 1])[0])


def _together(model: Any, paths: Sequence[Tokens]) -> NDArray[np.float32]:
    """All paths in one pass: a shared prefix is computed once, and each token attends only to its own ancestors."""
    import torch

    nodes = list(dict.fromkeys(path[: k + 1] for path in paths for k in range(len(path))))
    index = {node: position for position, node in enumerate(nodes)}
    visible = np.eye(len(nodes), dtype=bool)
    for position, node in enumerate(nodes):
        if len(node) > 1:
            visible[position] |= visible[index[node[:-1]]]
    mask = np.where(visible, 0, np.finfo(np.float32).min).astype(np.float32)
    return _run(
        model,
        [node[-1] for node in nodes],
        [index[path] for path in paths],
        attention_mask=torch.tensor(mask[None, None], device=model.device),
        position_ids=torch.tensor([[len(node) - 1 for node in nodes]], device=model.device),
    )


def _is_causal(model: Any) -> bool:
    """Whether a later token leaves an earlier prediction alone. Encoders such as BERT load too, and fail this."""
    one, other = (np.exp(_run(model, [1, 2, last], [1]) / 2) for last in (3, 4))
    return bool(np.abs(one - other).max() < 1e-5)
