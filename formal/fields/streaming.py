"""A file of sentences, one a line, in chunks of bounded size."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, TextIO

from formal.fields.encoders import MAX_CHARACTERS
from formal.fields.inference import Interpreter
from formal.fields.results import Interpretation
from formal.runtime import workers
from formal.runtime.errors import InputError, Place

CHUNK_LINES = 256
CHUNK_CHARACTERS = 20_000
WORKER_MEMORY = 16 * 2**30  # room for a large file of word vectors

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


def stream(
    reader: ChunkReader, file: TextIO, jobs: int = 1, cluster: str | None = None
) -> Iterator[list[Line | InputError]]:
    """The results of each chunk in order: here, on several local workers, or on a Dask cluster."""
    if jobs == 1 and cluster is None:
        return map(reader, chunks(file))
    return _on_workers(reader, chunks(file), jobs, cluster)


def _on_workers(
    reader: ChunkReader, items: Iterable[Chunk], jobs: int, cluster: str | None
) -> Iterator[list[Line | InputError]]:
    """A chunk that brings its worker down is run again line by line, so that only the line at fault is lost."""
    sent: deque[Chunk] = deque()

    def remembered(chunk: Chunk) -> Chunk:
        sent.append(chunk)
        return chunk

    for answer in workers.map(reader, map(remembered, items), jobs=jobs, memory=WORKER_MEMORY, cluster=cluster):
        chunk = sent.popleft()
        if not isinstance(answer, workers.Failure):
            yield answer
        elif answer.error:
            raise answer.error
        elif len(chunk) > 1 and answer.kind != "interrupted":
            yield from _on_workers(reader, ([line] for line in chunk), jobs, cluster)
        else:
            yield [InputError(answer.message, "Try this line alone.", Place(reader.file, line)) for line, _ in chunk]
