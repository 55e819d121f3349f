"""A document as LaTeX in plain ASCII. It needs only packages that come with LaTeX, so that parts can be pasted."""

import re
from collections.abc import Iterator, Sequence

from formal.language.tree import Expr
from formal.render import boxes, dependencies
from formal.render import document as d
from formal.render.latex_text import escaped, spelt, typewriter
from formal.render.tikz import tikz

_LINE_EMS = 35
_PREAMBLE = r"""\documentclass[10pt]{article}
\usepackage[a4paper,margin=25mm]{geometry}
\usepackage{amsmath,amssymb,color,graphicx,longtable@tikz@}
\usepackage[hidelinks]{hyperref}
\setlength{\parindent}{0pt}
\setlength{\parskip}{3pt}
\setcounter{MaxMatrixCols}{64}
\begin{document}

% To paste a part of this into a paper, take these definitions with it, and load the packages above.
@colours@
\newsavebox{\formalbox}
\newcommand{\formalfit}[1]{\sbox{\formalbox}{#1}%
  \ifdim\wd\formalbox>0.93\linewidth\resizebox{0.93\linewidth}{!}{\usebox{\formalbox}}\else\usebox{\formalbox}\fi}
\newenvironment{formallist}[1]{\begin{list}{}{\setlength{\leftmargin}{#1}\setlength{\labelwidth}{#1}%
  \addtolength{\labelwidth}{-\labelsep}\setlength{\itemsep}{1pt}\setlength{\parsep}{1pt}\setlength{\topsep}{2pt}%
  \setlength{\lineskip}{3pt}\setlength{\lineskiplimit}{3pt}}\raggedright}{\end{list}}
"""
_HEADINGS = ("section", "subsection", "subsubsection")


def page(document: d.Document) -> str:
    colours = (
        rf"\definecolor{{formal{tone}}}{{rgb}}{{{','.join(f'{byte / 255:.2f}' for byte in bytes.fromhex(colour[1:]))}}}"
        for tone, colour in dependencies.COLOURS.items()
    )
    title = rf"{{\raggedright\LARGE\bfseries {escaped(document.title)}\par}}\medskip"
    body = "\n\n".join([title, *_blocks(document.blocks, 0), r"\end{document}"])
    preamble = _PREAMBLE.replace("@colours@", "\n".join(colours)).replace("@tikz@", ",tikz" * ("{tikzpicture}" in body))
    return f"{preamble}\n{body}\n"


def _lines(formula: Expr | d.Math) -> list[str]:
    latex = d.latex_of(formula)
    rows = boxes.lines(boxes.parse(latex), _LINE_EMS)
    lines = []
    for k, row in enumerate(rows):
        text = "{} " * (k > 0) + (boxes.source(row) if len(rows) > 1 else latex)
        text = re.sub(r"[^\x00-\x7f]", lambda it: rf"\text{{{spelt(it[0])}}}", text)
        lines.append(
            rf"\formalfit{{$\displaystyle {text}$}}"
            if boxes.width(row) > 0.75 * _LINE_EMS
            else rf"${{\displaystyle {text}}}$"
        )
    return lines


def _text(text: d.Text) -> str:
    return "".join(map(_inline, text))


def _inline(part: d.Inline) -> str:
    match part:
        case str():
            return escaped(part)
        case d.Code():
            return typewriter(part.text)
        case d.Link():
            return rf"\hyperlink{{{part.anchor}}}{{{typewriter(part.text)}}}" if part.anchor else typewriter(part.text)
        case d.Badge():
            return rf"\textcolor{{formal{part.tone}}}{{\textsf{{{escaped(part.text)}}}}}"
        case _:
            return "\\\\\n  \\hspace*{1em}".join(_lines(part))


def _list(margin: str, items: Sequence[tuple[str, str]]) -> str:
    lines = (rf"\item[{{{label}}}] \leavevmode {text}" for label, text in items)
    return "\n".join([rf"\begin{{formallist}}{{{margin}}}", *lines, r"\end{formallist}"]) if items else ""


def _step(step: d.NumberedStep) -> tuple[str, str]:
    formula = "" if step.formula is None else "\\hspace{1em}\n  \\mbox{}" + _inline(step.formula)
    return rf"\small {step.number}", (_text(step.rule) or r"\mbox{}") + formula


def _blocks(blocks: Sequence[d.Block], level: int) -> Iterator[str]:
    for block in blocks:
        match block:
            case d.Paragraph():
                yield r"{\raggedright" + r"\small" * block.is_aside + rf" {_text(block.text)}\par}}"
            case d.Display():
                yield _list("2em", [("", _inline(block.formula))])
            case d.Fields():
                yield _list("6em", [(rf"\small\itshape {escaped(label)}", _text(text)) for label, text in block.rows])
            case d.Steps():
                yield _list("6em", [_step(step) for step in block.steps])
            case d.Table():
                yield _table(block)
            case d.Figure():
                yield tikz(block.svg)
            case d.Graph():
                yield _picture(block)
            case d.Section():
                target = rf"\hypertarget{{{block.anchor}}}{{}}" if block.anchor else ""
                badge = rf"\hfill\mbox{{\normalfont\normalsize{_inline(block.badge)}}}" if block.badge else ""
                yield rf"\{_HEADINGS[min(level, 2)]}*{{{target}{_text(block.heading)}{badge}}}"
                yield from _blocks(block.blocks, level + 1)


def _table(table: d.Table) -> str:
    shares, size = table.shares(), "small" if len(table.header) < 5 else "footnotesize"
    columns = "".join(rf"p{{\dimexpr {share - 0.001:.3f}\linewidth-2\tabcolsep}}" for share in shares)

    def row(cells: Sequence[str]) -> str:
        return " & ".join(rf"\raggedright\leavevmode {cell}" for cell in cells) + r" \tabularnewline"

    head = row([rf"\textbf{{{escaped(title)}}}" for title in table.header])
    rows = (row([_text(cell) for cell in cells]) for cells in table.rows)
    return "\n".join(
        [rf"{{\{size}\begin{{longtable}}{{{columns}}}", head + r" \hline\endhead", *rows, r"\end{longtable}}"]
    )


def _picture(graph: d.Graph) -> str:
    dots, edges, labels, width, height = dependencies.layout(graph)
    bend, parts = dependencies.BEND, []
    for (x, y), (to_x, to_y) in edges:
        side, level = 1 if to_x > x else -1, height - to_y
        parts.append(rf"\put({x},{height - y}){{\line(0,-1){{{to_y - y - bend}}}}}")
        parts.append(rf"\qbezier({x},{level + bend})({x},{level})({x + side * bend},{level})")
        parts.append(rf"\put({x + side * bend},{level}){{\line({side},0){{{abs(to_x - x) - bend}}}}}")
    for (x, y), node in zip(dots, graph.nodes, strict=True):
        parts.append(rf"\put({x},{height - y}){{\color{{formal{node.tone}}}\circle*{{{2 * dependencies.RADIUS}}}}}")
        parts.append(rf"\put({labels},{height - y - 4}){{\small{_inline(node.label)}}}")
    unit = min(0.62, 640 / height, 440 / width)
    start = rf"{{\setlength{{\unitlength}}{{{unit:.3f}pt}}\begin{{picture}}({width},{height})"
    return "\n".join([start, *parts, r"\end{picture}}\medskip"])
