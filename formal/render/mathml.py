"""Formulas as MathML, which browsers typeset without scripts. They break no lines in it, so it comes in pieces."""

from functools import lru_cache
from html import escape

from formal.render.boxes import Box, Row, parse, role, split, width

_PIECE_EMS = 11  # what the narrowest column holds
_SPACED = {"binary": "0.222em", "relation": "0.278em", "connective": "0.222em"}
_OPERANDS = (
    "letter",
    "upright",
    "number",
    "word",
    "fenced",
    "close",
    "fraction",
    "root",
    "binomial",
    "accent",
    "matrix",
)
_THIN = '<mspace width="0.167em"/>'
_SPACING_ACCENTS = {"\u0303": "˜", "\u0302": "ˆ", "\u0304": "¯", "\u0307": "˙", "\u0308": "¨", "\u030c": "ˇ"}


@lru_cache(maxsize=4096)
def mathml(latex: str) -> str:
    return _pieces(parse(latex))


def _pieces(row: Row) -> str:
    """Nested inline blocks, so that a line breaks at a relation before it breaks inside one side."""
    parts = split(row) if width(row) > _PIECE_EMS else [row]
    if len(parts) == 1:
        return f'<math displaystyle="true">{_row(row, False)}</math>'
    return f'<span class="pieces">{"".join(map(_pieces, parts))}</span>'


def _row(row: Row, small: bool) -> str:
    parts: list[str] = []
    before = ""
    for box in row:
        kind = role(box)
        is_name = kind in ("operator", "big") and before in (*_OPERANDS, "operator") and parts[-1][-6:] != "−</mi>"
        parts += [_THIN] * (
            is_name or (before == "operator" and kind in _OPERANDS and kind != "fenced") or before == "big"
        )
        parts.append(_box(box, small))
        before = kind
    return parts[0] if len(parts) == 1 and before not in _SPACED else f"<mrow>{''.join(parts)}</mrow>"


def _sign(text: str, left: str = "0", right: str = "0", more: str = 'stretchy="false"') -> str:
    return f'<mo lspace="{left}" rspace="{right}" {more}>{escape(text)}</mo>'


def _fenced(inside: str, fences: str, grows: bool) -> str:
    more = 'stretchy="true" symmetric="true"' if grows else 'stretchy="false"'
    left, right = ("" if sign == " " else _sign(sign, more=more) for sign in fences)
    return f"<mrow>{left}{inside}{right}</mrow>"


def _box(box: Box, small: bool) -> str:
    kind, text = box.kind, escape(box.text)
    if box.rows:
        return _structure(box, small)
    if kind in _SPACED:
        return _sign(box.text, *["0" if small and not box.text.isalpha() else _SPACED[kind]] * 2)
    if kind == "punctuation":
        return _sign(box.text, "0", "0" if small else "0.278em" if text == ":" else "0.167em")
    if kind in ("open", "close") and box.grows:
        return f"""<mrow>{_sign(box.text, more='stretchy="true" symmetric="true" minsize="2.2em"')}<mspace/></mrow>"""
    if kind == "big" and not text.isalpha():
        return _sign(box.text, more='largeop="true"')
    if kind == "space":
        return f'<mspace width="{text}em"/>'
    if kind == "text":
        return f"<mtext>{text.replace(' ', '&nbsp;')}</mtext>"
    if kind == "word":
        return f'<mi class="word">{text}</mi>'
    if kind == "number":
        return f"<mn>{text}</mn>"
    return f"<mi>{text}</mi>" if kind == "letter" or len(text) > 1 else f'<mi mathvariant="normal">{text}</mi>'


def _structure(box: Box, small: bool) -> str:
    kind = box.kind
    if kind == "script":
        base, below, above = box.rows
        has_limits = role(box) == "big" and base[0].text != "∫" and not small
        tags = ("munderover", "munder", "mover") if has_limits else ("msubsup", "msub", "msup")
        tag = tags[0 if below and above else 1 if below else 2]
        return f"<{tag}>{_row(base, small)}{''.join(_row(row, True) for row in (below, above) if row)}</{tag}>"
    inner = [_row(row, small) for row in box.rows]
    if kind == "fenced":
        return _fenced(inner[0], box.text, box.grows)
    if kind == "fraction":
        return f"<mfrac>{''.join(inner)}</mfrac>"
    if kind == "binomial":
        return _fenced(f'<mfrac linethickness="0">{"".join(inner)}</mfrac>', "()", True)
    if kind == "root":
        return f"<msqrt>{inner[0]}</msqrt>"
    if kind == "accent" and box.text not in _SPACING_ACCENTS:
        return f'<mrow class="overline">{inner[0]}</mrow>'
    if kind == "accent":
        return f'<mover accent="true">{inner[0]}{_sign(_SPACING_ACCENTS[box.text])}</mover>'
    cells = [f"<mtd>{cell}</mtd>" for cell in inner]
    rows = "".join(f"<mtr>{''.join(cells[k : k + box.columns])}</mtr>" for k in range(0, len(cells), box.columns))
    return _fenced(f'<mtable class="{kind}">{rows}</mtable>', "{ " if kind == "cases" else "[]", True)
