"""Results of earlier runs, one small file each, in the user's cache folder.

A file is named by a hash of the claim and of all that it cites, in a folder named by a hash of our source, the textbook
theorems and the solvers' versions. It appears whole or not at all, and carries a checksum of its name and content. So
runs may share the cache, and whatever is wrong with a file only costs deciding that claim again.
"""

import json
import os
import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from hashlib import blake2b
from pathlib import Path

from formal.kernel.result import Result
from formal.language.claims import Claim
from formal.prover.records import Table
from formal.runtime.identity import files_digest, source_digest

SOLVERS = ("mpmath", "numpy", "python-flint", "scipy", "sympy", "z3-solver")
_FORMAT = 1
_KEPT_VERSIONS = 4
_LASTING = frozenset(("proved", "refuted", "undefined", "vacuous", "trusted"))


def digest(text: str) -> str:
    return blake2b(text.encode(), digest_size=20).hexdigest()


def key_of(claim: Claim, cited: Mapping[str, str]) -> str:
    """What identifies a claim, given what identifies those that it cites. Its place in a file is no part of it."""
    return digest(json.dumps([Table(claim).meaning, sorted(cited.items())]))


def root() -> Path:
    """The user's cache folder for formal. Never a relative path, which would lie in the project that is checked."""
    from platformdirs import user_cache_path

    folder = Path(os.environ.get("FORMAL_CACHE_DIR") or user_cache_path("formal", appauthor=False))
    return folder if folder.is_absolute() else Path.home() / ".cache" / "formal"


@cache
def fingerprint() -> str:
    from importlib.metadata import version

    from formal.language.reader import bundled

    textbook = files_digest(bundled() / "textbook", "*.claims"), files_digest(bundled() / "theories", "*.claims")
    return digest(json.dumps([_FORMAT, source_digest(), textbook, sys.version, [*map(version, SOLVERS)]]))


class Cache:
    def __init__(self) -> None:
        self.folder = root() / "verdicts" / fingerprint()
        with suppress(OSError):
            is_new = not self.folder.exists()
            self.folder.mkdir(parents=True, exist_ok=True)
            os.utime(self.folder)
            if is_new:
                self._forget_old_versions()

    def get(self, key: str, claim: Claim, timeout: float) -> tuple[Result, bool] | None:
        """The stored result, and whether a repair has been looked for."""
        try:
            checksum, _, content = (self.folder / key).read_text(encoding="ascii").partition("\n")
        except (OSError, ValueError):
            return None
        if checksum != digest(self.folder.name + key + content):
            return None
        outcome, lines, seconds, repair, its_timeout, is_repaired = Table(claim).read(json.loads(content))
        # With more time, a search that was cut short might overturn the verdict.
        if its_timeout < timeout and (outcome.verdict == "trusted" or seconds > its_timeout / 2):
            return None
        return Result(claim, outcome, lines, seconds, repair=repair, is_cached=True), is_repaired

    def put(self, key: str, result: Result, timeout: float, is_repaired: bool) -> None:
        if result.fault or not {outcome.verdict for outcome in (result.outcome, *result.lines)} <= _LASTING:
            return
        draft = self.folder / f"{key}.{os.urandom(4).hex()}"
        # A full or read-only disk is no reason to stop. Nor is `files.replacing` needed, whose fsync is slow.
        with suppress(OSError, ValueError):
            parts = (result.outcome, result.lines, result.seconds, result.repair, timeout, is_repaired)
            content = json.dumps(Table(result.claim).write(parts), separators=(",", ":"))
            draft.write_text(f"{digest(self.folder.name + key + content)}\n{content}", encoding="ascii")
            draft.replace(self.folder / key)

    def _forget_old_versions(self) -> None:
        from shutil import rmtree

        for folder in sorted(self.folder.parent.iterdir(), key=os.path.getmtime)[:-_KEPT_VERSIONS]:
            if os.path.getmtime(folder) < time.time() - 3600:  # else a run may still be using it
                rmtree(folder, ignore_errors=True)
