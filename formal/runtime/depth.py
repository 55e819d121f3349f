"""How deep Python may recurse."""

import sys


def allow_deep_trees() -> None:
    """Passes over a tree recurse, and the deepest tree that the reader accepts needs more than Python's default."""
    sys.setrecursionlimit(max(sys.getrecursionlimit(), 20_000))
