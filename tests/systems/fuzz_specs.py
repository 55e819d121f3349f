"""Coverage-guided fuzzing of the spec reader and all that follows it. Needs atheris.

python tests/systems/fuzz_specs.py -max_total_time=60
"""

import random
import re
import sys
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["formal"]):
    import formal
    from formal.render.architecture import architecture_svg
    from formal.systems import documents
    from formal.systems.specs import comparison, format, running  # noqa: F401

SEEDS = [path.read_bytes() for path in (Path(__file__).parents[2] / "examples/architectures").glob("*.yaml")]
WORDS = [
    *format.OPS,
    *format.OPTIONS,
    *format.TOP,
    *format.EXPECT,
    "keep",
    "null",
    "[]",
    "{}",
    "[[]]",
    "0",
    "1",
    "-3",
    "''",
]


def mutate(data, limit, seed):
    """Swaps whole words more often than bytes, so that most inputs get past YAML."""
    rng = random.Random(seed)
    data = rng.choice(SEEDS) if len(data) < 50 or rng.random() < 0.3 else data
    if rng.random() < 0.15:
        return atheris.Mutate(data, limit)
    text = re.sub(r"#.*", "", data.decode(errors="replace"))
    parts = list(re.finditer(rng.choice([r"[\w*-]+", r"(?<=: )[\w* -]+", r"\{[^{}]*\}|\[[^\[\]]*\]"]), text))
    if not parts:
        return data
    old = rng.choice(parts)
    new = rng.choice(WORDS) if rng.random() < 0.3 else rng.choice(parts).group()
    return (text[: old.start()] + new + text[old.end() :]).encode()[:limit]


def test_one(data):
    spec = formal.Spec()
    try:
        spec.document = documents.parse(data.decode(errors="replace"), "fuzz.yaml")
        result = formal.check(spec, causal=len(data) % 2)
        architecture_svg(result)
        assert formal.compare_specs(spec, spec) is None
        if not re.search(rb"\d{3}", data):
            formal.run(spec)
    except formal.InputError as error:
        str(error)


if __name__ == "__main__":
    atheris.Setup(sys.argv, test_one, custom_mutator=mutate)
    atheris.Fuzz()
