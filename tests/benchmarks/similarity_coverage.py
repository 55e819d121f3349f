"""How often the 95% intervals hold the true strengths, on simulated judges that favour the left item.

python tests/benchmarks/similarity_coverage.py [RUNS]
"""

import sys
from dataclasses import replace
from itertools import combinations, permutations

import numpy as np

from formal.similarity import Comparisons, rank

BIAS, N = 0.8, 8
THETA = np.linspace(1, -1, N)
NAMES = np.array([f"item {i}" for i in range(N)])


def votes(random, ties=0.0):
    """600 outcomes, in which the weaker item is on the left four times in five."""
    pairs = np.sort(random.random((600, N)).argsort()[:, :2])
    left, right = np.where(random.random((600, 1)) < 0.8, pairs[:, ::-1], pairs).T
    p, u = 1 / (1 + np.exp(THETA[right] - THETA[left] - BIAS)), random.random(600)
    return Comparisons.from_rows(
        NAMES[left], NAMES[right], np.where(abs(u - p) < ties * np.minimum(p, 1 - p), 0.5, u < p)
    )


def probabilities(random, templates=8, pair=0.0, wording=0.0, design=permutations):
    """A model's answers: noise for each prompt, and a quirk for each pair and for each item under each template."""
    left, right = np.tile(np.array(list(design(range(N), 2))).T, templates)
    template = np.repeat(np.arange(templates), len(left) // templates)
    quirks, tastes = random.normal(0, pair / 2**0.5, (N, N)), THETA + random.normal(0, wording, (templates, N))
    logits = tastes[template, left] - tastes[template, right] + (quirks - quirks.T)[left, right] + BIAS
    scores = 1 / (1 + np.exp(-logits - random.normal(0, 0.1, len(left))))
    return replace(Comparisons.from_rows(NAMES[left], NAMES[right], scores), template=template)


JUDGES = {
    "outcomes": votes,
    "outcomes with ties": lambda random: votes(random, ties=0.5),
    "probabilities, one template": lambda random: probabilities(random, 1, pair=0.2),
    "probabilities, one template, one order": lambda random: probabilities(random, 1, pair=0.2, design=combinations),
    "probabilities, pairs differ": lambda random: probabilities(random, pair=0.2),
    "probabilities, templates differ": lambda random: probabilities(random, wording=0.2),
    "probabilities, both differ": lambda random: probabilities(random, pair=0.2, wording=0.2),
}


def measure(judge, runs, **options):
    """The coverage of the strengths and of the position effect, and the largest bias of a log-strength."""
    random, truth = np.random.default_rng(0), np.exp(THETA) / np.exp(THETA).sum()
    covered, position, estimates = [], [], []
    for _ in range(runs):
        ranking = rank(judge(random), **options)
        items = sorted(ranking.items, key=lambda item: item.name)
        covered += [item.low <= share <= item.high for item, share in zip(items, truth, strict=True)]
        position.append(ranking.position is not None and ranking.position.low <= BIAS <= ranking.position.high)
        estimates.append([item.log_strength for item in items])
    return np.mean(covered), np.mean(position), np.abs(np.mean(estimates, axis=0) - THETA).max()


if __name__ == "__main__":
    runs = int(sys.argv[1]) if sys.argv[1:] else 1000
    print(f"{'':<42}strengths  position   bias")
    for name, judge in JUDGES.items():
        print("{:<42}{:9.1%}{:10.1%}{:7.3f}".format(name, *measure(judge, runs)), flush=True)
    print("{:<42}{:9.1%}{:10.1%}{:7.3f}".format("outcomes, no position effect", *measure(votes, runs, position=False)))
