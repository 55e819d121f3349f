"""Refusing work that would not fit in memory, before it starts."""

from functools import cache

import psutil

from formal.runtime.errors import InputError, Place

MAX_ELEMENTS = 2**27  # in one computed tensor
BYTES_AN_ELEMENT = 48  # a value, with the labels or properties that vary on it and their temporaries


@cache
def _available() -> int:
    return int(psutil.virtual_memory().available)


def require_memory(size: float, what: str, remedy: str, at: Place | None) -> None:
    if size > _available():
        cause = f"{what} needs about {size / 2**30:,.1f} GiB of memory, and {_available() / 2**30:.1f} GiB is free"
        raise InputError(cause, remedy, at)


def require_elements(count: int, what: str, remedy: str, at: Place | None) -> None:
    if count > MAX_ELEMENTS:
        shown = f"{count:,}" if count < 10**18 else "over 10^18"
        raise InputError(f"{what} would have {shown} elements; the limit is {MAX_ELEMENTS:,}", remedy, at)
    require_memory(count * BYTES_AN_ELEMENT, what, remedy, at)
