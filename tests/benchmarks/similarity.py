"""Ranking against choix and evalica, and the probe against a plain loop, in CPU seconds within one run.

OMP_NUM_THREADS=1 python tests/benchmarks/similarity.py [permutation] [million] [probe]
"""

import contextlib
import io
import itertools
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

EXAMPLES = Path(__file__).parents[2] / "examples" / "ranking"


def timed(job, repeats=3):
    """The least CPU time of some runs, children included, and the result."""

    def now():
        return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    best = np.inf
    for _ in range(repeats):
        start = now()
        result = job()
        best = min(best, now() - start)
    return best, result


def show(name, seconds, ours, note=""):
    print(f"  {name:<34}{seconds:8.3f} s {seconds / ours:7.1f}×  {note}", flush=True)


def permutation(draws=10_000, sample=300):
    """The peers refit `sample` of the draws, and their time is scaled up. They are not charged for scoring."""
    import choix
    import evalica
    import pandas as pd

    from formal.similarity import rank, read_comparisons
    from formal.similarity.bradley_terry import fit, softmax
    from formal.similarity.locks import lock_weights

    data = read_comparisons(EXAMPLES / "pythia_matrix.csv")
    yes = np.zeros((10, 10))
    for i, j in [(0, 2), (2, 3), (0, 6), (0, 9)]:
        yes[i, j] = yes[j, i] = 0.7
    ours, _ = timed(
        lambda: rank(data, shares=EXAMPLES / "soft_drinks.csv", gamma=1.1166, yes=yes, lock=0.6, draws=draws)
    )
    pairs = np.argwhere(np.triu(yes == 0, 1))
    factors = lock_weights(10, pairs[np.random.default_rng(0).random((sample, 41)).argsort()[:, :4]], 0.01)
    won, lost = data.tally()
    matrices, expected = (won + lost.T) * factors, softmax(fit(won * factors, lost * factors))
    i, j = np.nonzero(1 - np.eye(10))
    xs, ys, winners, index = i.tolist(), j.tolist(), [evalica.Winner.X] * 90, pd.Index(range(10))

    def by_evalica(wins):
        found = evalica.bradley_terry(xs, ys, winners, index, wins[i, j].tolist(), tolerance=1e-8, limit=1000)
        return np.log(found.scores.sort_index().to_numpy())

    print(f"permutation test, {draws:,} draws")
    show("formal", ours, ours)
    for name, refit in (("evalica", by_evalica), ("choix", choix.ilsr_pairwise_dense)):
        seconds, logs = timed(lambda refit=refit: np.array([refit(wins) for wins in matrices]))
        show(name, seconds * draws / sample, ours, f"strengths within {np.abs(softmax(logs) - expected).max():.0e}")


READ = "import pandas as pd, numpy as np; rows = pd.read_csv(path); won = rows.winner == rows.left\n"
PEERS = {
    "pandas and evalica": READ
    + """import evalica
scores = evalica.bradley_terry(rows.left, rows.right, won.map({True: evalica.Winner.X, False: evalica.Winner.Y})).scores
print(scores.to_string())""",
    "pandas and choix": READ
    + """import choix
codes, names = pd.factorize(pd.concat([rows.winner, rows.right.where(won, rows.left)])); n = len(names)
wins = np.bincount(codes[: len(rows)] * n + codes[len(rows) :], minlength=n * n).reshape(n, n).astype(float)
scores = pd.Series(np.exp(choix.ilsr_pairwise_dense(wins)), names).sort_values(ascending=False)
print(scores.to_string())""",
}


def million(n=1000, count=10**6):
    from formal.cli import main
    from formal.similarity import rank

    random = np.random.default_rng(0)
    theta, left = random.normal(size=n), random.integers(n, size=count)
    right = (left + random.integers(1, n, size=count)) % n
    winner = np.where(random.logistic(size=count) < theta[left] - theta[right], left, right)
    with tempfile.TemporaryDirectory() as folder:
        path = str(Path(folder) / "votes.csv")
        rows = zip(left.tolist(), right.tolist(), winner.tolist(), strict=True)
        Path(path).write_text("left,right,winner\n" + "".join(f"item-{a},item-{b},item-{c}\n" for a, b, c in rows))

        def quietly(job):
            with contextlib.redirect_stdout(io.StringIO()):
                return timed(job, 5)[0]

        print(f"{count:,} comparisons among {n:,} items, from file to table, without start-up")
        ours = quietly(lambda: main(["rank", path], standalone_mode=False))
        show("formal rank", ours, ours, "with intervals and a position effect")
        strengths = rank(path, position=False).strengths
        for name, program in PEERS.items():
            space = {"path": path}
            seconds = quietly(lambda program=program, space=space: exec(program, space))
            gap = max(abs(strengths[item] - score) for item, score in (space["scores"] / space["scores"].sum()).items())
            show(name, seconds, ours, f"strengths within {gap:.0e}")

        def run(*arguments):
            return timed(lambda: subprocess.run([sys.executable, *arguments], check=True, capture_output=True))[0]

        print("the same, as whole processes")
        ours = run("-m", "formal", "rank", path)
        show("formal rank", ours, ours)
        for name, program in PEERS.items():
            show(name, run("-c", f"path = {path!r}\n{program}"), ours)


def probe(name="EleutherAI/pythia-160m"):
    """The plain loop makes one pass a prompt, and reads all four answer tokens from it."""
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    from formal import similarity
    from formal.similarity.probing import read_items
    from formal.similarity.templates import CHOICE, CHOICE_TEMPLATES, complete, fill

    items, templates = read_items(EXAMPLES / "soft_drinks.csv"), CHOICE_TEMPLATES[:2]
    judge = similarity.LanguageModel(name)
    judge.next_tokens("Warm up")
    tokenizer, model = AutoTokenizer.from_pretrained(name), AutoModelForCausalLM.from_pretrained(name, dtype="float32")
    answers = [tokenizer.encode(text, add_special_tokens=False)[0] for text in (" A", "A", " B", "B")]

    @torch.inference_mode()
    def plain():
        for template, pair in itertools.product(templates, itertools.permutations(items, 2)):
            prompt = tokenizer(fill(complete(template, CHOICE), "soft drink", *pair), return_tensors="pt")
            logits = model(**prompt).logits[0, -1, answers]
            yield float(torch.sigmoid(logits[:2].max() - logits[2:].max()))

    ours, result = timed(
        lambda: similarity.probe("soft drink", items, judge, templates=templates, yes_no_templates=()), 1
    )
    seconds, expected = timed(lambda: list(plain()), 1)
    gap = max(abs(answer.probability - p) for answer, p in zip(result.answers, expected, strict=True))
    print(f"{len(expected)} prompts to {name}, after loading")
    show("formal probe", ours, ours)
    show("plain loop", seconds, ours, f"probabilities within {gap:.0e}")


if __name__ == "__main__":
    for benchmark in (permutation, million, probe):
        if benchmark.__name__ in sys.argv[1:] or not sys.argv[1:]:
            benchmark()
