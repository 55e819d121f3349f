"""Findings that are deliberate, each with its reason."""

from collections.abc import Iterable
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from formal.runtime.errors import InputError
from formal.systems import documents
from formal.systems.findings import UNKNOWN, Finding
from formal.systems.rules import SECTIONS


class Waiver(NamedTuple):
    rule: str
    where: str  # a node's name, or a pattern with * and ?
    reason: str

    def covers(self, rule: str, where: str) -> bool:
        return rule == self.rule != UNKNOWN and (where == self.where or fnmatchcase(where, self.where))


def read_waivers(path: Path) -> list[Waiver]:
    top = documents.versioned(documents.load(path), "a file of waivers", str(path), ("waive",))
    waivers = []
    for entry in documents.listed(top.get("waive", [])):
        entry = documents.mapping(entry, "a waiver", documents.place(top, "waive"), Waiver._fields)
        at = documents.place(entry)
        if missing := [key for key in Waiver._fields if not entry.get(key)]:
            raise InputError(f"this waiver has no `{missing[0]}`", "Give its rule, where and reason.", at)
        rule = documents.word(entry["rule"], "`rule`", at, SECTIONS)
        waivers.append(Waiver(rule, *(documents.word(entry[key], f"`{key}`", at) for key in ("where", "reason"))))
    return waivers


class Waivers:
    """The waivers of one check, and the findings that they have set aside."""

    def __init__(self, waivers: Iterable[Waiver]) -> None:
        self.waivers = list(waivers)
        self.waived: list[Finding] = []

    def cover(self, rule: str, where: str) -> Waiver | None:
        return next((waiver for waiver in self.waivers if waiver.covers(rule, where)), None)

    def excuse(self, finding: Finding) -> bool:
        waiver = self.cover(finding.rule, finding.where)
        if waiver:
            self.waived.append(replace(finding, reason=waiver.reason))
        return waiver is not None

    def notes(self) -> list[str]:
        idle = [waiver for waiver in self.waivers if not any(waiver.covers(f.rule, f.where) for f in self.waived)]
        return [f"the waiver of `{waiver.rule}` at `{waiver.where}` matches no finding" for waiver in idle]
