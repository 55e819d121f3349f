"""formal beside SymPy, Z3 and cvc5, on any claims.

    python tests/benchmarks/claims.py [PATH...] [--timeout 5] [--jobs 1] [--each]

The right answer is the claim's `expect` (`proved` unless it says otherwise), or the column `expected` of NAME.tsv if
that stands beside NAME.claims. Every system gets the same time for a claim, in a worker that has imported it.
`peer_sympy.py` and `peer_smt.py` say how a claim is put to each peer. Peers need not tell `refuted` from `undefined`.
They get the goal alone, without `have` lines or cited claims. The oracle takes the best peer for each claim.
"""

import argparse
import csv
import statistics
from functools import partial
from pathlib import Path
from typing import NamedTuple

import peer_smt
import peer_sympy

from formal.prover import batch, sources
from formal.runtime import workers

MISS_SECONDS = 10  # what a claim that is not answered rightly counts in the total
PEERS = {"SymPy": peer_sympy.answer, "Z3": peer_smt.ask_z3, "cvc5": peer_smt.ask_cvc5}


class Mark(NamedTuple):
    grade: str  # right, wrong, missed or inexpressible
    seconds: float

    @property
    def cost(self):
        return self.seconds if self.grade == "right" else MISS_SECONDS


def expected(claim):
    table = Path(claim.place.file).with_suffix(".tsv")
    if table.is_file():
        with table.open(encoding="utf-8", newline="") as file:
            for row in csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE):
                if row["name"] == claim.name:
                    return set(row["expected"].split("|"))
    return {claim.expect}


def mark(verdict, seconds, right):
    """A weaker answer that could still be true is a miss. "false" is a peer's word for `refuted` or `undefined`."""
    if verdict in right or (verdict == "false" and right & {"refuted", "undefined"}):
        return Mark("right", seconds)
    if verdict == "inexpressible":
        return Mark(verdict, seconds)
    is_weaker = (verdict == "undefined" and "refuted" in right) or (verdict == "proved" and "vacuous" in right)
    return Mark("missed" if is_weaker or verdict in ("unknown", "error") else "wrong", seconds)


def measure(claims, timeout, jobs):
    answers = [expected(claim) for claim in claims]
    results = batch.decide_all(claims, batch.Settings(timeout, jobs, cache=False))
    ours = [mark(it.verdict, it.seconds, right) for it, right in zip(results, answers, strict=True)]
    # formal counts processor time. As the peers are stopped by the wall clock, its late answers do not count either.
    marks = {
        "formal": [it._replace(grade="missed") if it.grade == "right" and it.seconds > timeout else it for it in ours]
    }
    for name, ask in PEERS.items():
        replies = workers.map(partial(ask, timeout), claims, jobs=jobs, seconds=timeout)
        marks[name] = [
            Mark("missed", reply.seconds) if isinstance(reply, workers.Failure) else mark(*reply, right)
            for reply, right in zip(replies, answers, strict=True)
        ]
    by_claim = zip(*(marks[name] for name in PEERS), strict=True)
    best = [min(row, key=lambda it: (it.cost, it.grade != "missed")) for row in by_claim]
    marks["oracle"] = [Mark("missed", it.seconds) if it.grade == "wrong" else it for it in best]
    return marks


def print_table(marks):
    print(f"{'':8}{'right':>7}{'wrong':>7}{'missed':>8}{'inexpressible':>15}{'median ms':>11}{'total s':>9}")
    for name, row in marks.items():
        right, wrong, missed, left = (
            sum(it.grade == grade for it in row) for grade in ("right", "wrong", "missed", "inexpressible")
        )
        median = 1000 * statistics.median([it.seconds for it in row if it.grade == "right"] or [float("nan")])
        print(f"{name:8}{right:7}{wrong:7}{missed:8}{left:15}{median:11.1f}{sum(it.cost for it in row):9.1f}")
    print(f"The median is of right answers. The total counts {MISS_SECONDS} s for every other claim.")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("paths", nargs="*", type=Path, help="by default, the bundled proofs")
    parser.add_argument("--timeout", type=float, default=5)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--only", action="append", default=[])
    parser.add_argument("--each", action="store_true", help="also print a line for each claim")
    options = parser.parse_args()
    found, errors = sources.gather(options.paths, only=options.only)
    if errors := errors or [claim.error for claim in found if claim.error]:
        parser.exit(2, "".join(f"error: {error}\n" for error in errors))
    claims = [claim for claim in found if not claim.is_textbook and any(line.kind == "show" for line in claim.lines)]
    marks = measure(claims, options.timeout, options.jobs)
    for k, claim in enumerate(claims if options.each else ()):
        print(
            f"{claim.name:32}", *(f"{name} {row[k].grade[:6]:6} {row[k].seconds:5.2f} " for name, row in marks.items())
        )
    print(f"{len(claims)} claims, {options.timeout:g} s each")
    print_table(marks)


if __name__ == "__main__":
    main()
