"""Names of items: listing them in messages, and refusing duplicates."""

from collections.abc import Callable, Iterable, Sequence

from formal.runtime.errors import InputError, Place


def listed(names: Iterable[object], most: int = 8) -> str:
    shown = [f"`{str(name)[:60]}`" for name in names]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most:,} more" if len(shown) > most else "")


def folded(name: str) -> str:
    """A name as it is compared: without regard to letter case or runs of spaces."""
    return " ".join(name.casefold().split())


def index_names(names: Sequence[str], place: Callable[[int], Place | None] = lambda _: None) -> dict[str, int]:
    """The position of each folded name. `place` tells where the name at a position was written."""
    index: dict[str, int] = {}
    for position, name in enumerate(names):
        if not name.strip():
            raise InputError("an item has no name", "Name it, or remove it.", place(position))
        first = index.setdefault(folded(name), position)
        if first != position and names[first] == name:
            raise InputError(f"{listed([name])} is listed twice", "Give each item one entry.", place(position))
        if first != position:
            cause = f"{listed([names[first]])} and {listed([name])} differ only in letter case or spacing"
            raise InputError(cause, "Spell one item one way, or give two items distinct names.", place(position))
    return index
