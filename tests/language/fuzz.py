"""Fuzzes a reader with atheris: `python tests/language/fuzz.py claims|latex|manuscript -max_total_time=60`.

Whatever the input, a reader may raise only `InputError`, and what it reads must print. Bytes pick words of the language
and splice them into valid input, since random text never gets past the first token.
"""

import re
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from random import Random
from runpy import run_path

HERE = Path(__file__).parent
_WORD = re.compile(r"\\[a-zA-Z]+ ?|\\.|\d+|[a-z_]{2,}|\s+|.", re.DOTALL)


def samples(target):
    """Valid inputs, each with the declarations that it needs."""
    if target == "latex":
        for section in (HERE / "formulas.txt").read_text(encoding="utf-8").split("\n:: ")[1:]:
            lines = f": {section}".split("\n")
            declarations = "\n".join(line.lstrip(": ") for line in lines if line.startswith(":"))
            yield from ((declarations, found[1]) for line in lines if (found := re.match("(.*?)  (==>|!!!)", line)))
    elif target == "claims":
        trees = run_path(str(HERE / "trees.py"))
        declarations = trees["DECLARATIONS"]
        texts = [f"show defined({trees['random_text'](Random(k), trees['KINDS'][k % 5], 2)})" for k in range(300)]
        texts += [*declarations.strip().split("\n"), "recurrence:\n    r(0) = 1\n    r(t + 1) = 2 * r(t)"] * 3
        yield from ((declarations, text) for text in texts)
    else:
        files = [path.read_text(encoding="utf-8") for path in sorted((HERE / "manuscripts").rglob("*.*"))]
        yield from (("", text[start : start + 500]) for text in files for start in range(0, len(text), 250))


def spliced(data, seeds):
    """The number of a seed, and that seed with words of others in it."""

    def number(k):
        return int.from_bytes(data[k : k + 2], "little")

    first = number(0) % len(seeds)
    words = list(seeds[first])
    for k in range(2, min(len(data), 42) - 4, 5):
        other, at = seeds[number(k) % len(seeds)], data[k + 2] % (len(words) + 1)
        start = data[k + 3] % len(other)
        words[at : at + data[k + 4] % 3] = other[start : start + data[k + 4] // 3 % 5]
    return first, "".join(words)


def reader(target):
    from formal.language import latex, latex_printer
    from formal.language import reader as claims
    from formal.language.latex.drafts import draft
    from formal.language.layout import blocks
    from formal.language.lowering import conditions
    from formal.runtime.errors import InputError, Place

    declarations, texts = zip(*samples(target), strict=True)
    seeds = [_WORD.findall(text) for text in texts]
    contexts = {
        own: claims.read_blocks(blocks(own, "<text>"), claims.Document(Path())).context for own in set(declarations)
    }

    def read(text, context):
        if target == "latex":
            return [latex.read_latex(text, Place("<latex>", 1, 1), context.for_claim().scope)]
        if target == "claims":
            found = claims.read_blocks(
                blocks(f"claim c:\n  {text}\n  show true", "<text>"), claims.Document(Path(), context)
            )
            return [line.statement for claim in found.claims for line in claim.lines]
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder, "paper.tex")).write_text(text, encoding="utf-8")
            draft(path)
            return [line.statement for claim in claims.read_path(path) for line in claim.lines]

    def test_one(data):
        first, text = spliced(data, seeds)
        try:
            with suppress(InputError):
                for e in read(text, contexts[declarations[first]]):
                    str(e), latex_printer.latex(e), conditions(e)
        except Exception as error:
            error.add_note(f"on: {text}")
            raise

    return test_one


if __name__ == "__main__":
    import atheris

    with atheris.instrument_imports(include=["formal"]):
        test = reader(sys.argv[1])
    atheris.Setup([sys.argv[0], "-len_control=0", "-max_len=42", *sys.argv[2:]], test)
    atheris.Fuzz()
