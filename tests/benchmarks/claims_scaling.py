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

import psutil

FORMAL = [sys.executable, "-m", "formal"]


def run(command, watch_memory=False):
    """Wall time, and the most memory in MiB that one of its workers held."""
    start, peak = time.perf_counter(), 0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        while watch_memory and process.poll() is None:
            with suppress(psutil.Error):
                peak = max([peak, *(it.memory_info().rss for it in psutil.Process(process.pid).children())])
            time.sleep(0.2)
    if process.returncode:
        print(f"  (exit status {process.returncode})")
    return time.perf_counter() - start, peak / 2**20


def small_claims(number):
    """All different, and one in five of them false."""
    claim = "claim c{0}:\n  show (x + {0} * y)^2 = x^2 + {1} * x * y + {2} * y^2\n  expect {3}\n"
    parts = (claim.format(k, 2 * k + (k % 5 == 0), k * k, "proved" if k % 5 else "refuted") for k in range(number))
    return "let x, y: real\n" + "".join(parts)


def main(folder):
    os.environ["XDG_CACHE_HOME"] = str(folder)  # on Linux, this leaves the user's own cache alone
    ours = [*FORMAL, "verify", "--no-cache", "-e", "(x+1)^2 = x^2 + 2*x + 1"]
    pairs = [(run(ours)[0], run([sys.executable, "-c", "import sympy"])[0]) for _ in range(15)]
    print("one identity {:.3f} s; import sympy {:.3f} s".format(*map(statistics.median, zip(*pairs, strict=True))))
    for number in (1000, 10_000):
        path = folder / f"{number}.claims"
        path.write_text(small_claims(number))
        seconds, memory = run([*FORMAL, "verify", "--no-cache", "--json", path], watch_memory=True)
        print(f"{number:,} claims {seconds:.2f} s, {memory:.0f} MiB in a worker")
    print(f"bundled proofs {run([*FORMAL, 'verify'])[0]:.2f} s; again {run([*FORMAL, 'verify'])[0]:.2f} s")
    for suffix in ("html", "md", "tex", "pdf"):
        print(f"report.{suffix} from the cache {run([*FORMAL, 'report', '-o', folder / f'report.{suffix}'])[0]:.2f} s")


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        main(Path(scratch))
