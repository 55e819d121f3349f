import subprocess
import sys
from pathlib import Path

import pytest

CLAIMS = """
let x: real
claim square:
  show (x + 1)^2 >= 4 * x
claim slip:
  show (x + 1)^2 = x^2 + 1
  expect refuted
claim order:
  let n: dim
  let A, B: matrix(n, n)
  show A * B = B * A
  expect refuted
claim mislabelled:
  show 2 * x = x + x
  expect refuted
"""


def test_each_system_is_graded_against_the_expected_verdicts(tmp_path):
    pytest.importorskip("cvc5")
    (tmp_path / "few.claims").write_text(CLAIMS)
    command = [sys.executable, Path(__file__).parents[1] / "benchmarks" / "claims.py", tmp_path, "--timeout", "30"]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    assert [line.split()[:3] for line in lines[2:7]] == [
        *([name, "3", "1"] for name in ("formal", "SymPy", "Z3", "cvc5")),
        ["oracle", "3", "0"],
    ]
