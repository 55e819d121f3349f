"""Whole runs of the `formal` command: starting up, many claims, the cache, and reports.

python tests/benchmarks/claims_scaling.py
"""

import os
import statistics
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import psutil

FORMAL = [sys.executable, "-m", "formal"]


class Cost(NamedTuple):
    wall: float
    processor: float  # of the process and its workers together
    memory: float  # the most MiB that one worker held

    def __str__(self):
        return f"{self.wall:.2f} s, {self.processor:.2f} s of processor time"


def run(command, watch_memory=False):
    start, before, peak = time.perf_counter(), os.times(), 0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        while watch_memory and process.poll() is None:
            with suppress(psutil.Error):
                peak = max([peak, *(it.memory_info().rss for it in psutil.Process(process.pid).children())])
            time.sleep(0.2)
    if process.returncode:
        print(f"  (exit status {process.returncode})")
    return Cost(time.perf_counter() - start, sum(os.times()[2:4]) - sum(before[2:4]), peak / 2**20)


def small_claims(number):
    """All different, and one in five of them false."""
    claim = "claim c{0}:\n  show (x + {0} * y)^2 = x^2 + {1} * x * y + {2} * y^2\n  expect {3}\n"
    parts = (claim.format(k, 2 * k + (k % 5 == 0), k * k, "proved" if k % 5 else "refuted") for k in range(number))
    return "let x, y: real\n" + "".join(parts)


def start_up():
    ours = [*FORMAL, "verify", "--no-cache", "-e", "(x+1)^2 = x^2 + 2*x + 1"]
    pairs = [(run(ours), run([sys.executable, "-c", "import sympy"])) for _ in range(15)]
    for name, costs in zip(("one identity", "import sympy"), zip(*pairs, strict=True), strict=True):
        print(f"{name}: {Cost(*map(statistics.median, zip(*costs, strict=True)))}")


def many_claims(folder):
    for number in (1000, 10_000):
        path = folder / f"{number}.claims"
        path.write_text(small_claims(number))
        cost = run([*FORMAL, "verify", "--no-cache", "--json", path], watch_memory=True)
        print(f"{number:,} claims: {cost}, {cost.memory:.0f} MiB in a worker")


def bundled_proofs(folder):
    os.environ["FORMAL_CACHE_DIR"] = str(folder)
    for name in ("bundled proofs", "again, from the cache"):
        print(f"{name}: {run([*FORMAL, 'verify'])}")
    for suffix in ("html", "md", "tex", "pdf"):
        print(f"report.{suffix} from the cache: {run([*FORMAL, 'report', '-o', folder / f'report.{suffix}'])}")


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        start_up()
        many_claims(Path(scratch))
        bundled_proofs(Path(scratch))
