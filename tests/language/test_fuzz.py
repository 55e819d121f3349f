"""A short seeded run of the fuzzer's targets, without atheris."""

from pathlib import Path
from random import Random
from runpy import run_path

import pytest


@pytest.mark.parametrize(("target", "runs"), [("claims", 500), ("latex", 1000), ("manuscript", 60)])
def test_a_reader_raises_only_input_errors(target, runs):
    test_one, rng = run_path(str(Path(__file__).with_name("fuzz.py")))["reader"](target), Random(0)
    for _ in range(runs):
        test_one(rng.randbytes(rng.choice((7, 7, 12, 22))))
