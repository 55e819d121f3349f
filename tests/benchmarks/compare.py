"""Verdicts and times of `formal.compare` on the pairs of tests/conformance.

    python -m tests.benchmarks.compare [--torch] [--opaque] [FORMULA]...

With --opaque, each function refuses to be traced, as compiled code would.
"""

import statistics
import sys
import time
from collections import Counter
from pathlib import Path

import formal
from tests.conformance import pairs

CLAIMS = Path(pairs.__file__).with_suffix(".claims")


def main(arguments):
    uses_torch, names = "--torch" in arguments, [word for word in arguments if not word.startswith("-")]
    counts, times = Counter(), []
    for name, function, deserved in pairs.torch_pairs() if uses_torch else pairs.PAIRS:
        if names and name not in names:
            continue
        start = time.process_time()
        result = formal.compare(
            f"{CLAIMS}:{name}", pairs.opaque(function) if "--opaque" in arguments else function, torch=uses_torch
        )
        times.append(time.process_time() - start)
        counts[deserved, result.verdict] += 1
        is_right = bool(result) if deserved == "right" else result.verdict == deserved
        found = "; ".join(f"{label} {text}" for label, text in result.details())
        print(
            f"{'' if is_right else 'WRONG':5} {name:17} {result.verdict:8} {times[-1]:.2f} s {result.inputs:4} {found}"[
                :200
            ],
            flush=True,
        )
    print(*(f"{deserved} -> {verdict}: {count}" for (deserved, verdict), count in sorted(counts.items())), sep="\n")
    print(f"median {statistics.median(times):.2f} s, longest {max(times):.2f} s")


if __name__ == "__main__":
    main(sys.argv[1:])
