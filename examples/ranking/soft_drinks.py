"""Reruns the soft-drink study of Similarity Field Theory (§7.2): in the paper's order, reversed, and in both orders.

python examples/ranking/soft_drinks.py [--model NAME] [--templates FILE]

soft_drinks.csv holds the 2024 US shares of the paper's appendix A1, which it credits to Beverage Digest, and
pythia_matrix.csv holds its appendix A2. Given the stems of appendix A6 as templates, the first run reproduces A2.
"""

import argparse
from pathlib import Path

import numpy as np

from formal.similarity import LanguageModel, probe, rank, read_comparisons
from formal.similarity.reading import read_shares
from formal.similarity.templates import CHOICE, CHOICE_TEMPLATES, read_templates

HERE = Path(__file__).parent

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("--model", default="EleutherAI/pythia-160m")
parser.add_argument("--templates", type=Path)
parser.add_argument("--output", type=Path, default=Path("soft_drink_answers.csv"))
options = parser.parse_args()

shares = read_shares(HERE / "soft_drinks.csv")
brands, judge = list(shares), LanguageModel(options.model)
templates = read_templates(options.templates, CHOICE) if options.templates else CHOICE_TEMPLATES


def number(value: float | None) -> str:
    return f"{'–' if value is None else format(value, '.3f'):>10}"


print(f"{'':<15}{'A':>6}{'Spearman':>10}{'p':>10}{'MAE':>10}{'blind ρ':>10}{'blind MAE':>10}{'from A2':>10}")
# The three runs share one journal, so the last asks nothing new.
for design, items, both in (
    ("paper's order", brands, False),
    ("reversed", brands[::-1], False),
    ("both", brands, True),
):
    answers = probe(
        "carbonated soft drink",
        items,
        judge,
        output=options.output,
        templates=templates,
        yes_no_templates=(),
        both_orders=both,
    )
    ranking = rank(options.output, shares=shares, paper=not both)
    fit, blind = ranking.calibration, ranking.baseline
    scores = "".join(map(number, (fit.spearman, fit.spearman_p, fit.mae, blind.spearman, blind.mae)))
    print(f"{design:<15}{blind.left_share:6.1%}{scores}", end="")
    if design == "paper's order":
        printed = read_comparisons(HERE / "pythia_matrix.csv").win_rates()
        print(f"{np.nanmax(np.abs(answers.comparisons().win_rates() - printed)):10.4f}", end="")
    print(flush=True)
