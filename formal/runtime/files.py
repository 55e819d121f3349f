"""Reading users' text, and writing files so that a failure loses nothing."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from formal.runtime.errors import InputError, Place

MAX_TEXT_BYTES = 64 * 2**20

_observers: list[Callable[[Path], object]] = []


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turns the ways in which reading `path` can fail into errors for the user."""
    try:
        yield
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError("this is not UTF-8 text", "Save the file as UTF-8.", Place(str(path), line)) from None
    except OSError as error:
        raise InputError(f"cannot read it: {error.strerror or error}", "Check the path.", Place(str(path))) from None


@contextmanager
def observing(observer: Callable[[Path], object]) -> Iterator[None]:
    """Tells `observer` of each file that `read_text` is about to read during the block."""
    _observers.append(observer)
    try:
        yield
    finally:
        _observers.remove(observer)


def read_text(path: Path, limit: int = MAX_TEXT_BYTES) -> str:
    """The text of a UTF-8 file, without a byte order mark and with "\\n" for every line end."""
    for observer in _observers:
        observer(path)
    with reading(path):
        if path.stat().st_size > limit:
            raise InputError(f"the file is larger than {limit // 2**20} MiB", "Split it.", Place(str(path)))
        return path.read_text(encoding="utf-8-sig")


def keep_inputs(outputs: Iterable[str | Path | None], inputs: Iterable[str | Path | None]) -> None:
    """Refuses to write a result over a file that it is made from, under any of its names."""
    existing = [path for path in inputs if path and os.path.exists(path)]
    for output in outputs:
        if output and os.path.exists(output) and any(os.path.samefile(output, path) for path in existing):
            raise InputError("the output would replace an input", "Choose another name.", Place(str(output)))


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A path to write to, which takes the place of `path` only if the block ends normally."""
    target = path.resolve()
    draft = target.with_name(f".{target.stem}.{os.urandom(4).hex()}{target.suffix}")
    try:
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        if target.exists():
            draft.chmod(target.stat().st_mode)
        draft.replace(target)
    except OSError as error:
        remedy = "Check that its folder exists and can be written to."
        raise InputError(f"cannot write it: {error.strerror or error}", remedy, Place(str(path))) from None
    finally:
        draft.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8", newline="")
