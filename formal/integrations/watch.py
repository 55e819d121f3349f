"""Waiting for files to be saved, by looking at them: that works everywhere, and with editors that replace a file."""

import os
import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from formal.prover.sources import files_in
from formal.runtime import files

_POLL_SECONDS = 0.2

Stamp = tuple[int, int, int] | None


def _stamps(paths: Iterable[Path]) -> dict[Path, Stamp]:
    def stamp(path: Path) -> Stamp:
        try:
            status = os.stat(path)
        except OSError:
            return None
        return status.st_mtime_ns, status.st_size, status.st_ino

    return {path: stamp(path) for path in paths}


def changes(paths: Sequence[Path]) -> Iterator[None]:
    """Yields at once, and again whenever a file changes that is under `paths` or that the caller read meanwhile."""
    seen: dict[Path, Stamp] = {}
    while True:
        seen.clear()
        seen.update(_stamps(files_in(paths)))
        with files.observing(lambda path: seen.setdefault(path, _stamps([path])[path])):
            yield
        while _stamps([*seen, *files_in(paths)]) == seen:
            time.sleep(_POLL_SECONDS)
        time.sleep(_POLL_SECONDS / 2)  # for the editor to finish writing
