"""The result of checking a system."""

from dataclasses import asdict, dataclass, field
from typing import Any

import networkx as nx

from formal.systems.graph import TRANSFORMATION, concepts
from formal.systems.rules import SECTIONS, Breach

UNKNOWN = "unknown"


@dataclass(frozen=True)
class Finding:
    """A broken rule or, with the rule `unknown`, something that could not be decided."""

    rule: str
    where: str
    message: str
    repair: str = ""
    path: tuple[str, ...] = ()  # the nodes of the graph that lead to it
    place: str = ""  # file and line, in a spec
    witness: str = ""
    reason: str = ""  # why it is waived

    @classmethod
    def of(cls, breach: Breach, where: str, operands: list[str], path: tuple[str, ...], place: str = "") -> "Finding":
        message = breach.message.format(*operands, all=" and ".join(dict.fromkeys(operands)))
        return cls(breach.rule, where, message, breach.repair, path, place)

    @property
    def section(self) -> str:
        return SECTIONS.get(self.rule, "")

    def to_json(self) -> dict[str, Any]:
        return {**asdict(self), "section": self.section}


@dataclass(frozen=True)
class Coordination:
    """The verdict on a system, with its graph. By §6.5 it follows from the local rules alone."""

    name: str
    graph: nx.MultiDiGraph = field(repr=False)
    findings: tuple[Finding, ...]
    scope: str  # the sizes for which the verdict holds
    attention_heads: int
    residuals: int
    waived: tuple[Finding, ...] = ()
    notes: tuple[str, ...] = ()  # what was not checked

    @property
    def verdict(self) -> str:
        if any(finding.rule != UNKNOWN for finding in self.findings):
            return "faulty"
        return UNKNOWN if self.findings else "coordinated"

    @property
    def exit_status(self) -> int:
        return {"coordinated": 0, "faulty": 1, UNKNOWN: 3}[self.verdict]

    def __bool__(self) -> bool:
        return self.verdict == "coordinated"

    @property
    def summary(self) -> str:
        effects = [data["invariant"] for _, data in concepts(self.graph)]
        counts = (
            (self.attention_heads, "attention head"),
            (self.residuals, "residual connection"),
            (len(effects), "transforming concept"),
        )
        return (
            ", ".join(f"{count} {noun}{'s' * (count != 1)}" for count, noun in counts) + f" ({sum(effects)} invariant)"
        )

    def table(self) -> list[tuple[str, ...]]:
        """A header, and for each node what its vectors refer to and how they are read."""
        rows: list[tuple[str, ...]] = [("node", "does", "axes", "refers to", "read as", "effect", "genesis")]
        for node, data in self.graph.nodes(data=True):
            effect = (
                ("invariant" if data["invariant"] else "changing") if data["kind"] == TRANSFORMATION else data["kind"]
            )
            rows.append(
                (node, data["op"], data["layout"], data["referent"], data["interpretation"], effect, data["genesis"])
            )
        return rows

    def to_json(self) -> dict[str, Any]:
        return {
            "verdict": self.verdict,
            "findings": [finding.to_json() for finding in self.findings],
            "attention_heads": self.attention_heads,
            "residuals": self.residuals,
            "name": self.name,
            "scope": self.scope,
            "waived": [finding.to_json() for finding in self.waived],
            "notes": list(self.notes),
            "vectors": [
                {"node": node, **{key: data[key] for key in ("layout", "referent", "interpretation")}}
                for node, data in self.graph.nodes(data=True)
            ],
            "concepts": [
                {"node": node, **{key: data[key] for key in ("form", "invariant", "genesis", "provenance")}}
                for node, data in concepts(self.graph)
            ],
        }
