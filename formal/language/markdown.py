"""The claims in a Markdown file."""

import re

_FENCE = re.compile(
    r"(?P<margin>[ \t>]*(?:[-*+] +|\d+[.)] +)?)(?P<fence>`{3,}(?!.*`)|~{3,})[ \t]*\{?\.?(?P<language>[\w-]*)"
)


def claims_in(text: str) -> str:
    """The fenced blocks that are marked `claims`, each line where it stood, and all other lines empty."""
    lines: list[str] = []
    opening: re.Match[str] | None = None
    for line in text.split("\n"):
        bare, kept = line.strip(" \t>"), ""
        if not opening:
            opening = _FENCE.match(line)
        elif bare.startswith(opening["fence"]) and not bare.strip(opening["fence"][0]):
            opening = None
        elif opening["language"].lower() == "claims":
            margin = len(line) - len(line.lstrip(" \t>"))
            kept = line[min(margin, len(opening["margin"])) :]
        lines.append(kept)
    return "\n".join(lines)
