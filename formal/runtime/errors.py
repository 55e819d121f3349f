"""The one error that users see: where, why, and what to try."""

from collections.abc import Iterable
from typing import Any, NamedTuple


class Place(NamedTuple):
    """A place in a user's file. Lines and columns count from 1; 0 means not known."""

    file: str
    line: int = 0
    column: int = 0
    text: str = ""  # the line itself, for the caret

    def __str__(self) -> str:
        return ":".join(str(part) for part in (self.file, self.line, self.column) if part)


class InputError(ValueError):
    """Input that cannot be used. The command line prints it without a traceback and exits with 2."""

    def __init__(self, cause: str, remedy: str = "", place: Place | None = None) -> None:
        super().__init__(cause)
        self.cause, self.remedy, self.place = cause, remedy, place

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.cause, self.remedy, self.place)

    def at(self, place: Place | None) -> "InputError":
        """This error, given a place if it has none yet."""
        self.place = self.place or place
        return self

    def __str__(self) -> str:
        lines = [f"{self.place}: {self.cause}" if self.place else self.cause]
        if self.place and self.place.text:
            start = max(0, self.place.column - 70)
            lines.append("    " + self.place.text[start : start + 110].replace("\t", " "))
            if self.place.column:
                lines.append("    " + " " * (self.place.column - 1 - start) + "^")
        if self.remedy:
            lines.append("  " + self.remedy)
        return "\n".join(lines)


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A question that names the nearest known words, or "" if none is near."""
    from difflib import get_close_matches

    near = get_close_matches(word, list(known), n=3)
    return "Did you mean " + " or ".join(f"`{name}`" for name in near) + "?" if near else ""
