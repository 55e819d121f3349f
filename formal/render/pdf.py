"""A document as PDF, set by Typst, whose wheel brings its own fonts. Users' text reaches it only as string literals."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from formal.language.tree import Expr
from formal.render import boxes, dependencies
from formal.render import document as d
from formal.render.boxes import Box, Row
from formal.runtime.extras import extra

_ASSETS = Path(__file__).with_name("assets")
_LINE_EMS = 36
_SANS = 'font-family="Helvetica, Arial, Liberation Sans, Libertinus Serif"'  # the last comes with Typst


def pdf(document: d.Document) -> bytes:
    with extra("pdf"):
        import typst

    colours = _call("", *(f'{tone}: rgb("{colour}")' for tone, colour in dependencies.COLOURS.items()))
    template = (_ASSETS / "report.typ").read_text(encoding="utf-8")
    source = f"#let tones = {colours}\n{template}\n#report({_string(document.title)}, {_blocks(document.blocks, 1)})"
    # Tags would wrap each sign of each formula, and double the time and the size.
    return bytes(typst.compile(source.encode(), root=str(_ASSETS), pdf_tags=False))


def _string(text: str) -> str:
    return '"' + re.sub(r'["\\]', r"\\\g<0>", d.printable(text)) + '"'


def _call(function: str, *arguments: str) -> str:
    return f"{function}({', '.join(arguments)})"


def _joined(parts: Iterable[str]) -> str:
    return "{[]\n" + "\n".join(parts) + "}"


def _text(text: d.Text) -> str:
    return _joined(map(_inline, text))


def _inline(part: d.Inline) -> str:
    match part:
        case str():
            return _call("text", _string(part))
        case d.Code():
            return _call("code", _string(part.text))
        case d.Link():
            code = _call("code", _string(part.text))
            return _call("link", f"<{part.anchor}>", code) if part.anchor else code
        case d.Badge():
            return _call("badge", _string(part.text), f"tones.{part.tone}")
        case _:
            return _formula(part)


def _formula(formula: Expr | d.Math) -> str:
    lines = []
    for k, row in enumerate(boxes.lines(boxes.parse(d.latex_of(formula)), _LINE_EMS)):
        line = f"""$display({'"" ' * (k > 0)}{_row(row)})$"""
        lines.append(_call("fit" if boxes.width(row) > 0.75 * _LINE_EMS else "box", line))
    return _call("formula", *lines)


def _blocks(blocks: Sequence[d.Block], level: int) -> str:
    return _joined(_block(block, level) for block in blocks)


def _block(block: d.Block, level: int) -> str:
    match block:
        case d.Paragraph():
            return _call("aside" if block.is_aside else "block", _text(block.text))
        case d.Display():
            return _call("block", _formula(block.formula))
        case d.Fields():
            cells = (cell for label, text in block.rows for cell in (_string(label), _text(text)))
            return _call("fields", "none" if block.tone == "plain" else f"tones.{block.tone}", *cells)
        case d.Steps():
            return _joined(map(_step, block.steps))
        case d.Table():
            shares = _call("", *(f"{share:.3f}fr" for share in block.shares()), "")
            header = _call("", *map(_string, block.header), "")
            return _call("listing", shares, header, *(_text(cell) for row in block.rows for cell in row))
        case d.Figure():
            return _call("picture", _string(re.sub(r'font-family="[^"]*"', _SANS, block.svg)))
        case d.Graph():
            return _call("picture", _string(dependencies.svg(block)))
        case d.Section():
            anchor = f"<{block.anchor}>" if block.anchor else "none"
            parts = (str(level), anchor, _text(block.heading), _blocks(block.blocks, level + 1))
            if not block.badge:
                return _call("section", *parts)
            return _call("card", *parts, _string(block.badge.text), f"tones.{block.badge.tone}")


def _step(step: d.NumberedStep) -> str:
    formula = "none" if step.formula is None else _formula(step.formula)
    return _call("step", _string(step.number), str(min(step.depth, 4)), _text(step.rule), formula)


def _row(row: Row) -> str:
    return " ".join(map(_box, row)) or '""'


def _sign(sign: str) -> str:
    return f"\\u{{{ord(sign):x}}}"


def _box(box: Box) -> str:
    kind, text = box.kind, box.text
    if box.rows:
        return _structure(box, [_row(row) for row in box.rows])
    if kind == "space":
        return f"#h({text}em)"
    if kind in ("operator", "big") and text.isascii():
        return f"op({_string(text)}, limits: #{str(kind == 'big').lower()})"
    if kind in ("text", "word") or (kind != "number" and len(text) > 1):
        word = {"word": "#emph(text({}))", "text": "#text({})"}.get(kind, "upright({})").format(_string(text))
        return f'class("{"binary" if kind == "binary" else "normal"}", {word})'
    if kind in ("open", "close"):
        return f'class("{kind.rstrip("e")}ing", stretch({_sign(text)}, size: #{"2.2em" if box.grows else "100%"}))'
    if kind == "upright":
        return f'class("normal", upright({_sign(text)}))'
    return text if kind == "number" else _sign(text)


def _structure(box: Box, inner: list[str]) -> str:
    kind = box.kind
    if kind == "script":
        scripts = (f"{place}: {text}" for place, text, row in zip("bt", inner[1:], box.rows[1:], strict=True) if row)
        return _call("attach", inner[0], *scripts)
    if kind == "fenced":
        signs = zip(("opening", "closing"), box.text, strict=True)
        left, right = ("" if sign == " " else f'class("{side}", {_sign(sign)})' for side, sign in signs)
        return f"lr({left} {inner[0]} {right}{'' if box.grows else ', size: #1em'})"
    if kind == "accent":
        return f"overline({inner[0]})" if box.text == "\u0305" else f"accent({inner[0]}, {_sign(box.text)})"
    if not box.columns:
        return _call({"fraction": "frac", "binomial": "binom", "root": "sqrt"}[kind], *inner)
    rows = "; ".join(", ".join(inner[k : k + box.columns]) for k in range(0, len(inner), box.columns))
    style = 'delim: #("{", none), align: #left, column-gap: #1em' if kind == "cases" else 'delim: "["'
    return f"mat({style}, {rows})"
