"""pytest collects `.claims` files, with one test for each claim. The prover is imported only when it meets one."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from formal.language.claims import Claim


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("formal")
    group.addoption("--formal-timeout", type=float, default=10, metavar="S", help="seconds for one claim (default: 10)")
    group.addoption("--formal-no-cache", action="store_true", help="decide every claim again")


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> "ClaimsFile | None":
    return ClaimsFile.from_parent(parent, path=file_path) if file_path.suffix.lower() == ".claims" else None


class ClaimsFile(pytest.File):
    def collect(self) -> Iterator["ClaimItem"]:
        from formal.language.reader import read_path
        from formal.runtime.errors import InputError

        try:
            claims = read_path(self.path)
        except InputError as error:
            raise self.CollectError(str(error)) from None
        for claim in claims:
            yield ClaimItem.from_parent(self, name=claim.name, claim=claim)


class ClaimItem(pytest.Item):
    def __init__(self, *, claim: "Claim", **arguments: Any) -> None:
        super().__init__(**arguments)
        self.claim = claim

    def runtest(self) -> None:
        """Fails wherever `formal verify` would not exit with 0, so also on `unknown`."""
        from formal import api
        from formal.prover.batch import Settings

        option = self.config.getoption
        results = api.decided(
            [self.claim], Settings(option("formal_timeout"), cache=not option("formal_no_cache"), repair=True)
        )
        if not results:
            pytest.fail(repr(results), pytrace=False)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, self.claim.place.line - 1, f"claim {self.name}"
