"""How many refuted claims get a proved repair: `python tests/benchmarks/repairs.py FILE.claims...`."""

import sys
import time
from pathlib import Path

from formal.language.reader import read_path
from formal.prover.batch import REPAIR_SECONDS
from formal.prover.decide import decide
from formal.prover.repairs import repair


def main(paths):
    refuted = repaired = 0
    for claim in (claim for path in paths for claim in read_path(Path(path))):
        result = decide(claim, 2)
        if result.verdict == "refuted":
            start = time.process_time()
            found = repair(result, REPAIR_SECONDS)
            refuted, repaired = refuted + 1, repaired + bool(found)
            print(f"{claim.name:24} {time.process_time() - start:5.2f} s  {found and found.description}", flush=True)
    print(f"{repaired} of {refuted} refuted claims repaired")


if __name__ == "__main__":
    main(sys.argv[1:])
