from functools import cache
from pathlib import Path

import pytest

from formal.language.latex import read_latex
from formal.language.layout import blocks
from formal.language.reader import Document, read_blocks
from formal.runtime.errors import Place


@cache
def _context(declarations):
    return read_blocks(blocks(declarations, "<text>"), Document(Path())).context


@pytest.fixture(scope="session")
def read_in():
    """Reads LaTeX under declarations in the claim language."""
    return lambda declarations, latex: read_latex(
        latex, Place("<latex>", 1, 1), _context(declarations).for_claim().scope
    )
