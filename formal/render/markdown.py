"""A document as GitHub-flavoured Markdown, with formulas between dollar signs and graphs in Mermaid."""

import re
from collections.abc import Iterator, Sequence

from formal.language.tree import Expr
from formal.render import boxes
from formal.render import document as d
from formal.render.dependencies import COLOURS

_LINE_EMS = 42
_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;"}
# Markdown takes its escapes, tags and emphasis out of a formula before the formula is read.
_SAFE_LATEX = {
    r"\{": r"\lbrace ",
    r"\}": r"\rbrace ",
    r"\,": r"\thinspace ",
    r"\;": "~",
    r"\\": r"\cr ",
    "|": r"\vert ",
    "<": r"\lt ",
    ">": r"\gt ",
    "}_": "} _ ",
    "]_": "] _ ",
    "](": "] (",
}
_UNSAFE_LATEX = re.compile("|".join(map(re.escape, _SAFE_LATEX)))


def page(document: d.Document) -> str:
    return "\n\n".join([f"# {_plain(document.title)}", *_blocks(document.blocks, 2)]) + "\n"


def _plain(text: str) -> str:
    special = r"[&<>\\`*\[\]{}|$~#@]|(?<![^\W_])_|_(?![^\W_])|^ *[-+=]|:(?=//)|(?<=www)\."
    text = re.sub(special, lambda it: _ENTITIES.get(it[0]) or "\\" + it[0].lstrip(), d.printable(text))
    return re.sub(r"^( *\d+)([.)]) ", r"\1\\\2 ", text)


def _code(text: str) -> str:
    text = d.printable(text)
    # A bar would end a table's cell even in a code span, and the escape for it shows outside one.
    return f"<code>{_plain(text)}</code>" if "`" in text or "|" in text or not text.strip() else f"`{text}`"


def _math(latex: str) -> str:
    latex = re.sub(
        r"\\operatorname(\{[^}]*\})", r"\\mathop{\\mathrm\1}\\nolimits ", latex
    )  # GitHub refuses the short form
    return _UNSAFE_LATEX.sub(lambda it: _SAFE_LATEX[it[0]], latex).strip()


def _text(text: d.Text) -> str:
    return "".join(map(_inline, text)).strip()


def _inline(part: d.Inline) -> str:
    match part:
        case str():
            return _plain(part)
        case d.Code():
            return _code(part.text)
        case d.Link():
            return f"[{_code(part.text)}](#{part.anchor})" if part.anchor else _code(part.text)
        case d.Badge():
            return f"**{_plain(part.text)}**"
        case _:
            return f"${_math(d.latex_of(part))}$"


def _display(formula: Expr | d.Math) -> str:
    latex = d.latex_of(formula)
    lines = [boxes.source(line) for line in boxes.lines(boxes.parse(latex), _LINE_EMS)]
    if len(lines) > 1:
        latex = r"\begin{aligned} &" + r" \\ &\quad {} ".join(lines) + r" \end{aligned}"
    return f"$$\n{_math(latex)}\n$$"


def _blocks(blocks: Sequence[d.Block], level: int) -> Iterator[str]:
    for block in blocks:
        match block:
            case d.Paragraph():
                yield _text(block.text)
            case d.Display():
                yield _display(block.formula)
            case d.Fields():
                yield "\n".join(
                    f"- {f'*{_plain(label)}:* ' if label else ''}{_text(text)}" for label, text in block.rows
                )
            case d.Steps():
                for step in block.steps:
                    yield f"**{step.number}.** {_text(step.rule)}"
                    yield from () if step.formula is None else [_display(step.formula)]
            case d.Table():
                rows = [
                    map(_plain, block.header),
                    ["---"] * len(block.header),
                    *(map(_text, row) for row in block.rows),
                ]
                yield "\n".join(f"| {' | '.join(row)} |" for row in rows)
            case d.Figure():
                yield from [f"```mermaid\n{block.mermaid}\n```"] if block.mermaid else ()
            case d.Graph():
                yield _mermaid(block)
            case d.Section():
                anchor = f'<a id="{block.anchor}"></a>' if block.anchor else ""
                verdict = f" ({_plain(block.badge.text)})" if block.badge else ""
                yield f"{'#' * min(level, 6)} {anchor}{_text(block.heading)}{verdict}"
                yield from _blocks(block.blocks, level + 1)


def mermaid_text(text: str) -> str:
    return re.sub(r"[^\w .,()′…×-]", lambda it: f"#{ord(it[0])};", d.printable(text))


def _mermaid(graph: d.Graph) -> str:
    lines = ["```mermaid", "flowchart LR"]
    for k, node in enumerate(graph.nodes):
        label = mermaid_text(node.label.text)
        lines += [f'  n{k}["{label}"]:::{node.tone}', *(f"  n{source} --> n{k}" for source in node.sources)]
    lines += [f"  classDef {tone} stroke:{COLOURS[tone]}" for tone in sorted({node.tone for node in graph.nodes})]
    return "\n".join([*lines, "```"])
