"""A file of sentences, one a line, in chunks of bounded size."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, TextIO

from formal.fields.encoders import MAX_CHARACTERS
from formal.fields.inference import Interpreter
from formal.fields.results import Interpretation
from formal.runtime.errors import InputError, Place

CHUNK_LINES = 256
CHUNK_CHARACTERS = 20_000

Chunk = list[tuple[int, str]]  # line numbers and texts


def chunks(file: TextIO) -> Iterator[Chunk]:
    """Skips blank lines. Of an overlong line it keeps just enough for the source to refuse it."""
    chunk: Chunk = []
    size = 0
    for number, line in enumerate(iter(lambda: file.readline(MAX_CHARACTERS + 2), ""), 1):
        rest = line
        while rest and not rest.endswith("\n"):
            rest = file.readline(MAX_CHARACTERS)
        if line.strip() or len(line) > MAX_CHARACTERS + 1:
            chunk.append((number, line.removesuffix("\n")))
            size += len(line)
        if len(chunk) >= CHUNK_LINES or size >= CHUNK_CHARACTERS:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk


class Line(NamedTuple):
    status: str
    text: str


@dataclass(frozen=True)
class ChunkReader:
    """Interprets a chunk and formats the results where they are computed, since that takes as long."""

    interpreter: Interpreter
    file: str
    format: Callable[[int, Interpretation], str]

    def __call__(self, chunk: Chunk) -> list[Line | InputError]:
        lines = {
            row: result.at(Place(self.file, chunk[row][0]))
            if isinstance(result, InputError)
            else Line(result.status, self.format(chunk[row][0], result))
            for row, result in self.interpreter.each([text for _, text in chunk])
        }
        return [lines[row] for row in range(len(chunk))]
