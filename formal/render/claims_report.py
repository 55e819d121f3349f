"""The derivation report: a summary, the picture of what rests on what, each claim, and all that is trusted."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache, partial
from itertools import groupby, takewhile
from pathlib import Path

from formal.kernel.result import Result
from formal.language import reader
from formal.language.claims import Claim
from formal.render import wording
from formal.render.claim_card import badge_of, card, heading_of, shared_by, shared_fields, statement
from formal.render.document import (
    Badge,
    Block,
    Code,
    Field,
    Fields,
    Graph,
    Inline,
    Link,
    Node,
    Paragraph,
    Section,
    Table,
    Text,
    joined,
    prose,
)
from formal.runtime.errors import InputError
from formal.runtime.files import read_text

_MEANINGS = {
    "proved": "It holds for all values, in every dimension, wherever its assumptions do.",
    "refuted": "At the point shown, the assumptions hold and the goal is false. Separate code has confirmed this.",
    "undefined": "At the point shown, the assumptions hold and the goal has no value.",
    "vacuous": "Its assumptions hold nowhere, so it says nothing.",
    "unknown": "Neither a proof nor a counterexample was found in time.",
    "trusted": "A textbook theorem. It was searched for counterexamples, and is not proved here.",
    "error": "It could not be read.",
}


def claim_sections(results: Sequence[Result], comments: bool = False) -> list[Block]:
    """Comments above the bundled claims are always shown; those in a user's file, which may be private, if asked."""
    return list(_Report(results, comments).sections())


def _identity(claim: Claim) -> tuple[str, str, int]:
    return _real_path(claim.place.file), claim.name, claim.place.line


_real_path = cache(os.path.realpath)


@cache
def _is_bundled(file: str) -> bool:
    return not file.startswith("<") and Path(_real_path(file)).is_relative_to(_real_path(str(reader.bundled())))


def _short_names(files: Sequence[str]) -> dict[str, str]:
    """Without the folders that all share, which may name the author."""
    parts = [Path(_real_path(file)).parts for file in files]
    shared = len(list(takewhile(lambda names: len(set(names)) == 1, zip(*(it[:-1] for it in parts), strict=False))))
    return {file: "/".join(it[shared:]) for file, it in zip(files, parts, strict=True)}


class _Report:
    def __init__(self, results: Sequence[Result], comments: bool) -> None:
        self.results, self.comments = results, comments
        self.decided = {result.claim: result for result in results}
        self.by_identity = {_identity(result.claim): result.claim for result in results}
        self.anchors: dict[Claim, str] = {}
        self.source_lines: dict[str, list[str]] = {}
        self._uses = Counter[str]()
        self.named: dict[Claim, dict[str, Claim]] = {}  # what each name in a claim's basis stands for
        for result in results:
            self.admit(result.claim)
        for result in results:
            self.named[result.claim] = {name: self.admit(claim) for name, claim in _leaned_on(result).items()}
        files = {claim.place.file for claim in self.anchors}
        self.names = _short_names([file for file in files if not (file.startswith("<") or _is_bundled(file))])

    def admit(self, claim: Claim) -> Claim:
        """The claim as it stands in this report, with an anchor."""
        if claim not in self.decided:
            claim = self.by_identity.setdefault(_identity(claim), claim)
        if claim not in self.anchors:
            stem = re.sub(r"[^a-z0-9]+", "-", f"claim-{claim.name.lower()}")
            self._uses[stem] += 1
            self.anchors[claim] = stem + f"--{self._uses[stem]}" * (self._uses[stem] > 1)
        return claim

    def link(self, claim: Claim) -> Link:
        return Link(claim.name, self.anchors[claim])

    def cited_link(self, claim: Claim, name: str) -> Link:
        return self.link(self.named[claim][name]) if name in self.named[claim] else Link(name, "")

    def file_name(self, file: str) -> str:
        if file in self.names or file.startswith("<"):
            return self.names.get(file, file.strip("<>"))
        return Path(_real_path(file)).relative_to(_real_path(str(reader.bundled().parent))).as_posix()

    def sections(self) -> Iterator[Section]:
        yield Section(["Summary"], list(self.summary()), "summary")
        if graphs := list(self.graphs()):
            legend = "A line runs down from a claim to each claim that rests on it. Colours are those of the verdicts."
            yield Section(["What rests on what"], [Paragraph([legend], True), *graphs], "dependencies")
        for number, (file, results) in enumerate(groupby(self.results, lambda it: it.claim.place.file), 1):
            yield self.file_section(file, list(results), f"file-{number}")
        if others := [claim for claim in self.anchors if claim not in self.decided and not claim.error]:
            yield Section(["Cited results"], [self.cited(claim) for claim in others], "cited")

    def file_section(self, file: str, results: Sequence[Result], anchor: str) -> Section:
        shared = shared_by([result.claim for result in results], anchor)
        blocks: list[Block] = [*self.comment(file, 0), *[shared_fields(shared)] * bool(shared.definitions)]
        for result in results:
            claim = result.claim
            blocks.append(
                card(result, partial(self.cited_link, claim), self.anchors[claim], [*self.preface(claim)], shared)
            )
        return Section([self.file_name(file)], blocks, anchor)

    def summary(self) -> Iterator[Block]:
        results = self.results
        yield Paragraph([wording.tally(results) + "."])
        if faulty := [result for result in results if result.status]:
            yield Paragraph(["Not as expected: ", *joined([self.link(result.claim) for result in faulty]), "."])
        trusted = [self.link(claim) for claim in self.anchors if claim.is_textbook]
        solvers = sorted({name for result in results for name in result.outcome.basis.solvers})
        if trusted:
            yield Paragraph(["Textbook theorems that are trusted, not proved: ", *joined(trusted), "."])
        if solvers:
            yield Paragraph([f"Solvers whose word is taken: {', '.join(solvers)}."])
        rows: list[list[Text]] = [
            [[self.link(it.claim)], [it.claim.title], [badge_of(it), *[f" {wording.remark(it)}"] * bool(it.status)]]
            for it in results
        ]
        columns = (0, 1, 2) if any(it.claim.title for it in results) else (0, 2)
        yield Table([("claim", "title", "verdict")[k] for k in columns], [[row[k] for k in columns] for row in rows])
        verdicts = {result.verdict for result in results}
        yield Fields([Field(verdict, [meaning]) for verdict, meaning in _MEANINGS.items() if verdict in verdicts])

    def graphs(self) -> Iterator[Graph]:
        """One for each connected part, without the lines that follow from others."""
        import networkx as nx

        graph = nx.DiGraph((source, claim) for claim, named in self.named.items() for source in named.values())
        graph.remove_edges_from(list(nx.selfloop_edges(graph)))
        if not nx.is_directed_acyclic_graph(graph):
            return
        position = {claim: (claim in self.decided, k) for k, claim in enumerate(self.anchors)}
        graph = nx.transitive_reduction(graph)
        parts = [
            sorted(part, key=position.__getitem__) for part in nx.weakly_connected_components(graph) if len(part) > 1
        ]
        for part in sorted(parts, key=lambda part: position[part[-1]]):
            rows: dict[Claim, int] = {}
            sources = {claim: sorted(graph.pred[claim], key=position.__getitem__) for claim in part}
            for claim in sorted(part, key=lambda it: it not in self.decided):
                self._place(claim, sources, rows)
            tones = {claim: badge_of(self.decided[claim]).tone if claim in self.decided else "plain" for claim in rows}
            yield Graph([Node(self.link(it), tones[it], tuple(sorted(rows[s] for s in graph.pred[it]))) for it in rows])

    def _place(self, claim: Claim, sources: dict[Claim, list[Claim]], rows: dict[Claim, int]) -> None:
        if claim not in rows:
            for source in sources[claim]:
                self._place(source, sources, rows)
            rows[claim] = len(rows)

    def preface(self, claim: Claim) -> Iterator[Block]:
        facts: list[Inline] = [Code(claim.name)] if heading_of(claim) == [claim.title] else []
        facts += [] if claim.place.file.startswith("<") else [f"{self.file_name(claim.place.file)}:{claim.place.line}"]
        facts += [f"covers {', '.join(claim.ledger)}"] if set(claim.ledger) - {claim.name} else []
        if facts:
            yield Paragraph(joined(facts, " · "), is_aside=True)
        yield from self.comment(claim.place.file, claim.place.line)

    def comment(self, file: str, line: int) -> Iterator[Paragraph]:
        """The comment just above a line of a `.claims` file, or for line 0 the one that opens the file."""
        if not (file.endswith(".claims") and (self.comments or _is_bundled(file))):
            return
        if file not in self.source_lines:
            try:
                self.source_lines[file] = read_text(Path(file)).split("\n")
            except InputError:
                self.source_lines[file] = []
        lines = self.source_lines[file]
        block = list(takewhile(lambda text: text.startswith("#"), lines[: line - 1][::-1] if line else lines))
        if not line and "".join(lines[len(block) : len(block) + 1]).startswith(("claim", "textbook")):
            return
        texts = (text.lstrip("#").strip() for text in (block[::-1] if line else block))
        yield from (Paragraph(prose(" ".join(words))) for is_text, words in groupby(texts, bool) if is_text)

    def cited(self, claim: Claim) -> Section:
        source = [Paragraph(["Source: ", claim.title])] if claim.is_textbook and claim.title else []
        badge = Badge("trusted" if claim.is_textbook else "cited", "plain")
        return Section(heading_of(claim), [*self.preface(claim), *source, statement(claim)], self.anchors[claim], badge)


def _leaned_on(result: Result) -> dict[str, Claim]:
    """The claims that a verdict rests on, directly or not, by name."""
    basis = result.outcome.basis
    known: dict[str, Claim] = {}
    queue = [result.claim]
    for claim in queue:
        new = {name: other for name, other in claim.cited.items() if name not in known}
        known |= new
        queue += new.values()
    names = [
        name for name in (*basis.claims, *basis.textbook) if not (result.claim.is_textbook and name == result.name)
    ]
    return {name: found for name in names if (found := known.get(name) or _textbook().get(name))}


@cache
def _textbook() -> dict[str, Claim]:
    return {it.name: it for path in sorted(reader.bundled().glob("textbook/*.claims")) for it in reader.read_path(path)}
