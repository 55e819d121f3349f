"""Optional dependencies."""

from collections.abc import Iterator
from contextlib import contextmanager

from formal.runtime.errors import InputError


@contextmanager
def extra(name: str) -> Iterator[None]:
    """Wraps the imports of an extra, so that a missing one gives the line that installs it."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise InputError(
            f"this needs `{error.name}`, which comes with the extra `{name}`",
            f'In your clone of formal, run: pip install ".[{name}]"',
        ) from None
