"""The verdict on a spec: the local rules (§6.5), and what its author expects."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import networkx as nx

from formal.runtime.errors import InputError, Place
from formal.systems import documents, rules
from formal.systems.findings import UNKNOWN, Coordination, Finding
from formal.systems.graph import INPUT, TRANSFORMATION, Vertex, branch, connect, lead_up
from formal.systems.properties import Properties
from formal.systems.specs import axes as ax
from formal.systems.specs.format import OPS
from formal.systems.specs.reader import Architecture, Expectation, Node, names
from formal.systems.specs.semantics import JOINED, Reading, Semantics, View
from formal.systems.specs.sizes import ITEM, written
from formal.systems.sums import Solution, solve_sum
from formal.systems.waivers import Waiver, Waivers

_COMPUTED = ("product", "add", "multiply")
_GENESIS = {"matrix": "E/E", "bias": "E/T", "gain": "E/T", "position": "E/T", **dict.fromkeys(_COMPUTED, "E/E")}


def property_sum(system: Architecture) -> tuple[dict[tuple[str, str], str], Solution]:
    """The entries that the spec gives, and Z3's completion of them."""
    if "properties" not in system.top:
        return {}, Solution({})
    at = documents.place(system.top, "properties")
    section = documents.mapping(system.top["properties"], "`properties`", at, ("names", "sum", "never_null"))
    given = {
        (p, q): documents.word(total, "a sum", at)
        for p, row in documents.mapping(section.get("sum", {}), "`sum`", at).items()
        for q, total in documents.mapping(row, "a row of `sum`", at).items()
    }
    never_null = documents.flag(section.get("never_null", False), "`never_null`", at)
    try:
        return given, solve_sum(names(section.get("names", []), "a property", at), given, never_null)
    except InputError as error:
        raise error.at(at) from None


def check_spec(system: Architecture, causal: bool = False, waivers: Sequence[Waiver] = ()) -> Coordination:
    return Checker(system, waivers).check(causal)


def _equal(first: Reading, second: Reading) -> bool | None:
    """Interpretations from different parameters are different. A sum that the spec leaves open is not known."""
    if first.properties is None or second.properties is None:
        return first.name == second.name
    differing = [p + q for p, q in zip(first.properties, second.properties, strict=False) if p != q]
    if len(first.properties) != len(second.properties) or any("⊕" not in pair for pair in differing):
        return False
    return None if differing else True


class Checker:
    def __init__(self, system: Architecture, waivers: Sequence[Waiver] = ()) -> None:
        self.system, self.waivers = system, Waivers(waivers)
        self.given, self.solution = property_sum(system)
        self.semantics = Semantics(system, Properties(self.given))
        self.views = self.semantics.views
        self.graph = nx.MultiDiGraph(outputs=list(system.outputs.values()))
        self.order: dict[str, int] = {}
        self.findings: list[Finding] = []
        self.residuals = 0
        self.tangled: set[str] = set()  # downstream of a reported tangle, where further breaches only repeat it
        self.excused: list[str] = []  # the nodes at which reading ahead is waived
        for node in system.nodes:
            self._visit(node)

    def _visit(self, node: Node) -> None:
        view, kind = self.semantics.visit(node), OPS[node.op].kind if node.sources else INPUT
        vertex = Vertex(kind, node.op, ax.layout(view.axes), view.referent, str(view.reading), node.module)
        if kind == TRANSFORMATION:
            pattern = self.semantics.pattern
            if node.op == "add" and any(
                branch(self.graph, skip, end, self.order) for skip, end in (node.sources, node.sources[::-1])
            ):
                pattern, self.residuals = "residual", self.residuals + 1
            vertex = vertex._replace(
                form="matrix" if node.op in ("matrix", "product") else "vector",
                parallel=len(view.axes) > 1,
                invariant=bool(_equal(view.reading, self.views[node.sources[0]].reading)),
                genesis=node.options.get(
                    "genesis", "E/T" if "read_as" in node.options else _GENESIS.get(node.op, "T/T")
                ),
                provenance=self._provenance(node),
                pattern=pattern,
            )
        self.order[node.name] = len(self.order)
        connect(
            self.graph,
            node.name,
            vertex,
            [(source, slot > 0 and kind == TRANSFORMATION) for slot, source in enumerate(node.sources)],
        )
        breach, before = next(filter(None, self.semantics.breaches), None), len(self.findings)
        if not self.tangled.isdisjoint(node.sources):
            self.tangled.add(node.name)
        else:
            self._report(breach, node.name, node.sources or (node.name,), node.place)
            if breach and breach.rule in ("glue", "uniformity", "pairing") and len(self.findings) > before:
                self.tangled.add(node.name)
        # A leak that is waived must not hide a later one.
        if view.ahead and self.waivers.cover("causal", node.name):
            self.excused += [node.name for _, where in view.ahead if where == node.name][:1]
            self.views[node.name] = view._replace(ahead=frozenset(pair for pair in view.ahead if pair[1] != node.name))

    def _provenance(self, node: Node) -> str:
        if len(node.sources) < 2:
            return ""
        own = ax.tokens(self.views[node.sources[1]].factors)
        return f"the tokens of {own[0].sequence}, one by one" if own else "the whole item"

    def _report(self, breach: rules.Breach | None, where: str, operands: Sequence[str], at: Place | None) -> None:
        if not breach:
            return
        shown = [f"`{name}` {ax.described(self.views[name].axes)}" for name in operands]
        path = lead_up(self.graph, where) if where in self.graph else ()
        finding = Finding.of(breach, where, shown, path, str(at or ""))
        if not self.waivers.excuse(finding):
            self.findings.append(finding)

    def _fail(self, rule: str, where: str, message: str, repair: str, at: Place | None) -> None:
        self._report(rules.Breach(rule, message.replace("{", "{{").replace("}", "}}"), repair), where, (), at)

    def check(self, causal: bool) -> Coordination:
        system, top = self.system, self.system.top
        expect = top.get("expect", {})
        if self.solution.conflict:
            message = "no property sum has all of: " + "; ".join(self.solution.conflict)
            self._fail(
                "property-sum",
                "properties",
                message,
                "Change an entry, or add a property.",
                documents.place(top, "properties"),
            )
        for node in system.outputs.values():
            self._output(node)
        for expectation in (own for own in system.expectations if own.node not in self.tangled):
            self._expected(expectation)
        if documents.flag(expect.get("causal", False), "`causal`", documents.place(expect, "causal")) or causal:
            self._causal()
        if not self.tangled:
            self._counts(expect)
        free = [size for size in system.sizes.examples if size in system.sizes.declared]
        return Coordination(
            name=system.name,
            graph=self.graph,
            findings=tuple(sorted(self.findings, key=lambda finding: finding.rule == UNKNOWN)),
            scope="for all " + ", ".join(free) if free else "at the sizes written",
            attention_heads=sum(count * system.sizes.count(size) for size, count in self.semantics.heads.items()),
            residuals=self.residuals,
            waived=tuple(self.waivers.waived),
            notes=(*self._notes(), *self.waivers.notes()),
        )

    def _notes(self) -> Iterator[str]:
        if not any(ax.tokens(self.views[node.name].factors) for node in self.system.nodes if not node.sources):
            yield "the rules on tokens were not checked, as no input has a token axis: name its size under `tokens`"
        if not self.findings and any(not atom.isdecimal() for size in self.semantics.heads for atom in size):
            yield f"in general there are {self._heads()} attention heads; the count is at the example sizes"
        for (p, q), total in self.solution.table.items():
            if total == "null" and "null" not in (p, q):
                yield f"{p} ⊕ {q} is null: the axioms allow it, but it puts a number under the null property (§4.1)"
                break

    def _heads(self) -> str:
        terms: Counter[tuple[str, ...]] = Counter()
        for size, count in self.semantics.heads.items():
            terms[tuple(atom for atom in size if not atom.isdecimal())] += count * self.system.sizes.count(
                filter(str.isdecimal, size)
            )
        return " + ".join(written([str(count), *size]) for size, count in terms.items()) or "0"

    def _place(self, name: str) -> Place | None:
        return self.system.nodes[self.order[name]].place

    def _output(self, name: str) -> None:
        axes = self.views[name].axes
        misplaced = any(ITEM in factor.roles and len(factor.roles) > 1 for factor in ax.flat(axes))
        breach = rules.placement(misplaced) or rules.vector(ax.measure(axes, len(axes) - 1, False))
        if not self.findings:  # else the tangle has most likely been reported where it first did harm
            breach = breach or rules.operation(not any(factor.tangled for factor in ax.flat(axes)))
            self._report(breach, name, (name,), self._place(name))

    def _causal(self) -> None:
        """The causal sequence is that of the first input with tokens."""
        own = next((found for node in self.system.nodes if (found := ax.tokens(self.views[node.name].factors))), [])
        for name in self.excused:
            self._ahead(name)
        for name in self.system.outputs.values():
            view: View = self.views[name]
            ahead, rows = dict(view.ahead), ax.tokens(view.factors)
            where = ahead.get(own[0].sequence) if own else None
            if own and rows and (where or (len(rows) > 1 and set(rows) >= set(own) and rows[: len(own)] != own)):
                self._ahead(where or name)
            elif JOINED in ahead or not own or [f.identity for f in rows] != [f.identity for f in own]:
                message = "causality cannot be judged: tokens were joined, or the output has no vector for each"
                self._fail(
                    UNKNOWN,
                    name,
                    message,
                    "Make the causal sequence the first input's and the output's.",
                    self._place(name),
                )

    def _ahead(self, name: str) -> None:
        self._report(rules.causal(True), name, self.system.nodes[self.order[name]].sources, self._place(name))

    def _expected(self, expectation: Expectation) -> None:
        claim, node, other, at = expectation
        found = self.views[node].reading
        wanted = self.views[other].reading if isinstance(other, str) else Reading("", other)
        equal = None if found.properties is None and not isinstance(other, str) else _equal(found, wanted)
        if equal is None:
            message = f"whether `{node}`, read as {found}, is read as {wanted} depends on properties that are not given"
            self._fail(UNKNOWN, node, message, "Write out the properties and their sums.", at)
        elif claim == "read_as" and not equal:
            message = f"`{node}` is read as {found}, and not as {wanted}"
            self._fail("interpretation", node, message, "Check which operand is the parameter: its properties win.", at)
        elif claim == "invariant" and not equal:
            repair = "Say with `read_as` that its parameter keeps or restores the interpretation, if it does."
            self._fail("invariance", node, f"`{node}` is not invariant: it turns {wanted} into {found}", repair, at)
        elif claim == "changing" and equal:
            self._fail(
                "invariance",
                node,
                f"`{node}` is invariant: it keeps {found}",
                "Only a parameter's own properties change it.",
                at,
            )

    def _counts(self, expect: Any) -> None:
        if "heads" in expect:
            at = documents.place(expect, "heads")
            wanted = (
                "0" if str(expect["heads"]) == "0" else written(ax.length(self.system.sizes.size(expect["heads"], at)))
            )
            if wanted != self._heads():
                self._fail("attention", "heads", f"there are {self._heads()} attention heads, not {wanted}", "", at)
        if "residuals" in expect:
            at = documents.place(expect, "residuals")
            if (count := documents.integer(expect["residuals"], "`residuals`", at, 0)) != self.residuals:
                self._fail(
                    "pairing", "residuals", f"there are {self.residuals} residual connections, not {count}", "", at
                )
