"""Which code this is, for whatever must not mix the work of two versions."""

from functools import cache
from hashlib import blake2b
from pathlib import Path


def files_digest(root: Path, *patterns: str) -> str:
    """A hash of the names and contents of the files under `root`, whatever the system's line ends."""
    digest = blake2b(digest_size=16)
    for name in sorted(path.relative_to(root).as_posix() for pattern in patterns for path in root.rglob(pattern)):
        content = (root / name).read_bytes().replace(b"\r\n", b"\n")
        digest.update(f"{name} {len(content)}\n".encode() + content)
    return digest.hexdigest()


@cache
def source_digest() -> str:
    return files_digest(Path(__file__).parents[1], "*.py", "*.lark")
