"""A document as one HTML file, which needs no script and fetches nothing."""

from base64 import b64encode
from collections.abc import Sequence
from html import escape
from pathlib import Path

from formal.language.tree import Expr
from formal.render import dependencies
from formal.render import document as d
from formal.render.mathml import mathml

ASSETS = Path(__file__).with_name("assets")
_POLICY = "default-src 'none'; style-src 'unsafe-inline'; font-src data:; img-src data:"


def page(document: d.Document) -> str:
    font = b64encode((ASSETS / "math.woff2").read_bytes()).decode()
    face = f'@font-face {{ font-family: "Formal Math"; src: url(data:font/woff2;base64,{font}); }}'
    return f"""<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<meta http-equiv="Content-Security-Policy" content="{_POLICY}">
<title>{_plain(document.title)}</title>
<style>
{_style("page")}{_style("blocks")}</style>
</head>
<body>
<main class="formal">
<h1>{_plain(document.title)}</h1>
{_blocks(document.blocks, 2)}
</main>
<style>{face}</style>
</body>
</html>
"""


def fragment(blocks: Sequence[d.Block]) -> str:
    """For a notebook: with styles that touch nothing else, and that take the colours of what is around them."""
    classes = "formal tex2jax_ignore mathjax_ignore"  # a dollar sign in a title is not the start of a formula
    return f'<style>{_style("blocks")}</style>\n<div class="{classes}">{_blocks(blocks, 4)}</div>'


def _style(name: str) -> str:
    return (ASSETS / f"{name}.css").read_text(encoding="utf-8")


def _plain(text: str) -> str:
    return escape(d.printable(text))


def _text(text: d.Text) -> str:
    return "".join(map(_inline, text))


def _inline(part: d.Inline) -> str:
    match part:
        case str():
            return _plain(part)
        case d.Code():
            return f"<code>{_plain(part.text)}</code>"
        case d.Link():
            code = f"<code>{_plain(part.text).replace('_', '_<wbr>')}</code>"
            return f'<a href="#{part.anchor}">{code}</a>' if part.anchor else code
        case d.Badge():
            return f'<span class="badge {part.tone}">{_plain(part.text)}</span>'
        case _:
            return mathml(d.latex_of(part))


def _display(formula: Expr | d.Math) -> str:
    return f'<div class="display">{_inline(formula)}</div>'


def _blocks(blocks: Sequence[d.Block], level: int) -> str:
    return "\n".join(_block(block, level) for block in blocks)


def _block(block: d.Block, level: int) -> str:
    match block:
        case d.Paragraph():
            return f"""<p{' class="aside"' * block.is_aside}>{_text(block.text)}</p>"""
        case d.Display():
            return _display(block.formula)
        case d.Fields():
            rows = "".join(f"<dt>{_plain(label)}</dt><dd>{_text(text)}</dd>" for label, text in block.rows)
            return f'<dl class="{block.tone}">{rows}</dl>' if rows else ""
        case d.Steps():
            return f'<ol class="steps">{"".join(map(_step, block.steps))}</ol>'
        case d.Table():
            head = "".join(f"<th>{_plain(title)}</th>" for title in block.header)
            rows = "\n".join(f"<tr>{''.join(f'<td>{_text(cell)}</td>' for cell in row)}</tr>" for row in block.rows)
            return f'<div class="wide"><table><thead><tr>{head}</tr></thead><tbody>\n{rows}</tbody></table></div>'
        case d.Figure():
            return f'<figure class="picture">{block.svg}</figure>'
        case d.Graph():
            return f'<figure class="graph wide">{dependencies.svg(block)}</figure>'
        case d.Section():
            return _section(block, level)


def _step(step: d.NumberedStep) -> str:
    formula = "" if step.formula is None else _display(step.formula)
    number = f'<span class="number">{step.number}</span>'
    return f'<li class="depth-{min(step.depth, 4)}">{number}<div><p>{_text(step.rule)}</p>{formula}</div></li>\n'


def _section(section: d.Section, level: int) -> str:
    tag, badge = f"h{min(level, 6)}", section.badge
    attributes = (f' id="{section.anchor}"' if section.anchor else "") + (
        f' class="card {badge.tone}"' if badge else ""
    )
    heading = f"<{tag}><span>{_text(section.heading)}</span>{' ' + _inline(badge) if badge else ''}</{tag}>"
    return f"<section{attributes}>\n{heading}\n{_blocks(section.blocks, level + 1)}\n</section>"
