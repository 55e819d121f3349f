"""From a model's file to its verdict."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import networkx as nx
import numpy as np

from formal.runtime.errors import InputError, Place
from formal.systems import rules
from formal.systems.findings import UNKNOWN, Coordination, Finding
from formal.systems.graph import ROUTING, lead_up
from formal.systems.models.labels import NONE, Kind, Tensor, counting, long_axes, varies, varying_axes
from formal.systems.models.loading import Model, load
from formal.systems.models.machine import Failed, Machine
from formal.systems.models.probes import BATCH, TOKEN, Probe, ports, probes
from formal.systems.models.steps import Book, Step
from formal.systems.models.tokens import measure
from formal.systems.models.tracer import Tracer
from formal.systems.models.witnesses import Witnesses
from formal.systems.waivers import Waiver, Waivers


def check_model(
    path: Path,
    causal: bool,
    waivers: Sequence[Waiver],
    sizes: Mapping[str, int],
    layouts: Mapping[str, Sequence[str]],
) -> Coordination:
    with np.errstate(all="ignore"):
        tracer, outputs = _trace(load(path), causal, waivers, sizes, layouts)
        witnesses = Witnesses(tracer, outputs)
        findings = _breaches(tracer, witnesses, outputs)
        for rule in ("batch", "causal")[: 1 + causal]:
            findings = _confirmed(rule, findings, witnesses, outputs)
    graph, book = tracer.lifter.finish(), tracer.book
    graph.graph["outputs"] = [y.node for y in outputs.values() if y.computed]
    findings = [_traced(finding, graph) for finding in findings]
    findings = [*_doubts(tracer, witnesses, outputs), *findings]
    return Coordination(
        name=path.name,
        graph=graph,
        findings=tuple(sorted(findings, key=lambda finding: finding.rule == UNKNOWN)),
        scope=f"at the sizes probed: {tracer.probe}",
        attention_heads=book.heads,
        residuals=len(tracer.lifter.residuals),
        waived=tuple(book.waivers.waived),
        notes=(*_unchecked(tracer.probe), *book.waivers.notes()),
    )


def _trace(
    model: Model,
    causal: bool,
    waivers: Sequence[Waiver],
    sizes: Mapping[str, int],
    layouts: Mapping[str, Sequence[str]],
) -> tuple[Tracer, dict[str, Tensor]]:
    """Traces the model at the first sizes at which it runs."""
    machine, failures = Machine(), []
    for probe in probes(model, ports(model, layouts), sizes):
        tracer = Tracer(model, probe, Book(Waivers(waivers)), machine, causal)
        try:
            return tracer, tracer.run()
        except Failed as failure:
            at = ", ".join(f"{name} = {size}" for name, size in probe.sizes.items()) or "its declared sizes"
            failures.append(f"node `{tracer.where}` does not run at {at}: {failure}")
    remedy = "If the model needs particular sizes, give them, as in --size sequence=128. Otherwise export it again."
    raise InputError(failures[0], remedy, Place(str(model.path)))


def _breaches(tracer: Tracer, witnesses: Witnesses, outputs: dict[str, Tensor]) -> list[Finding]:
    """The suspects whose taint reaches an output. Values that are hidden or thrown away on the way harm nothing."""
    book, reached = tracer.book, 0
    for name, y in outputs.items():
        if not y.computed:
            continue
        step = Step("output", name, y.node, {}, 0, [y], [y.value], book, lambda values: [])
        taint = y.labels.taint & ~tracer.ahead | step.charge(_arranged(y, tracer.probe), [y])
        position = witnesses.position(y) if tracer.causal else None
        if position is not None and (ahead := (y.labels.latest > position) & (position != NONE)).any():
            blamed = np.where(ahead, y.labels.taint & tracer.ahead, 0)
            taint = taint | (blamed if blamed.any() else step.charge(rules.causal(True), [y]))
        reached |= int(np.bitwise_or.reduce(taint, None))
    found = [finding for index, finding in enumerate(book.suspects) if reached & book.bit(index)]
    return list({(finding.rule, finding.where): finding for finding in found}.values())


def _arranged(y: Tensor, probe: Probe) -> rules.Breach | None:
    """Whoever reads an output takes each row of it for one item, and each vector for one token."""
    shape, item = y.value.shape, y.labels.item
    axes = sorted(varying_axes(item))
    if len(axes) == 1 and shape[axes[0]] == probe.items:
        misplaced = ((item != counting(shape, axes)) & (item != NONE)).any()
    else:
        misplaced = len(axes) > 1 or (axes and shape[0] == probe.items)
    if breach := rules.placement(bool(misplaced)):
        return breach
    if len(shape) == 3 and shape[1] == probe.length and long_axes(y.value, (1,)):
        on_both = all(varies(y.labels.token, (axis,)) for axis in (1, 2)) and len(probe.lead.axes(TOKEN)) == 1
        return (
            rules.vector(measure(y.labels, (2,), everywhere=True)) if on_both or varies(y.labels.prop, (1,)) else None
        )
    return None


def _confirmed(rule: str, findings: list[Finding], witnesses: Witnesses, outputs: dict[str, Tensor]) -> list[Finding]:
    """Labels say what a value may read; a witness shows that it does. Without one, a suspected leak is only `unknown`.

    A witness is sought even where the labels see nothing, as a check on them.
    """
    suspected = any(finding.rule == rule for finding in findings)
    if not suspected and any(finding.rule == rule for finding in witnesses.tracer.book.waivers.waived):
        return findings
    witness = witnesses.batch(suspected) if rule == "batch" else witnesses.causal(suspected)
    if suspected:
        doubt = "; but no input that was tried shows it"
        return [
            finding if finding.rule != rule
            else replace(finding, witness=witness) if witness
            else replace(finding, rule=UNKNOWN, message=f"{rule}: {finding.message}{doubt}")
            for finding in findings
        ]  # fmt: skip
    breach = rules.batch(bool(witness)) if rule == "batch" else rules.causal(bool(witness))
    if breach:
        name, y = next((name, y) for name, y in outputs.items() if y.computed)
        finding = replace(Finding.of(breach, name, ["the model"], (y.node,)), witness=witness)
        if not witnesses.tracer.book.waivers.excuse(finding):
            return [*findings, finding]
    return findings


def _traced(finding: Finding, graph: nx.MultiDiGraph) -> Finding:
    """Adds the path to a finding, and points to the reshape that tangled tokens with something else."""
    path, layouts = lead_up(graph, finding.path[-1]), graph.nodes(data="layout")
    for node in path:
        sources = list(graph.predecessors(node))
        if (
            graph.nodes[node]["kind"] == ROUTING
            and sources
            and _tangled(layouts[node])
            and not _tangled(layouts[sources[0]])
        ):
            clue = f"; `{node}` turned {layouts[sources[0]]} into {layouts[node]}"
            return replace(finding, path=path, message=finding.message + clue)
    return replace(finding, path=path)


def _tangled(layout: str) -> bool:
    axes = [set(axis.split("×")) for axis in layout.strip("()").split(", ")]
    return any({"token", "feature"} <= axis for axis in axes) or sum("batch" in axis for axis in axes) > 1


def _doubts(tracer: Tracer, witnesses: Witnesses, outputs: dict[str, Tensor]) -> Iterable[Finding]:
    if any(y.kind is Kind.OPAQUE for y in outputs.values()):
        return tracer.doubts
    name = next(iter(outputs))
    if not any(y.computed for y in outputs.values()):
        return [Finding(UNKNOWN, name, "no output depends on an input", "Export the model with its inputs traced.")]
    probe = tracer.probe
    for output, y in witnesses.outputs.items():
        square = y.value.shape[:2] == (probe.items, probe.items) and probe.ports[0].roles[:1] == (BATCH,)
        if square and varying_axes(y.labels.item) == {1} and varies(y.labels.token, (0,)):
            message = "the output has tokens first and items second; being as many, they may be swapped by mistake"
            return [
                Finding(UNKNOWN, output, message, "Probe with a batch and a sequence of different sizes.", (y.node,))
            ]
    placed = any(witnesses.position(y) is not None for y in witnesses.outputs.values())
    if tracer.causal and not placed and (probe.length > 1 or not probe.lead.axes(TOKEN)):
        repair = "Export the model with an output for each token, or say with --layout where its tokens are."
        return [Finding(UNKNOWN, name, "no output has a value for each token, so causality cannot be judged", repair)]
    return []


def _unchecked(probe: Probe) -> Iterator[str]:
    yield from probe.notes
    if probe.items == 1:
        yield "the batch rule was not checked, as there is one item: export with a dynamic or larger batch"
    if not probe.lead.axes(TOKEN):
        yield "the rules on tokens were not checked, as no input has a token axis: name one with --layout"
    elif probe.length == 1:
        yield "the rules on tokens were not checked, as there is one token: export with a dynamic or longer sequence"
