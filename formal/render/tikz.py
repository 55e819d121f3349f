"""Our own SVG drawings in TikZ, so that a LaTeX report is one file. It reads groups, rectangles, text and paths."""

import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element, fromstring

from formal.render.latex_text import escaped

_POINTS_PER_PIXEL = 0.7
_PAGE = (445, 660)  # points
_ANCHORS = {"start": "base west", "middle": "base", "end": "base east"}


def tikz(svg: str) -> str:
    root = fromstring(svg)
    sizes = (float(root.attrib["width"]), float(root.attrib["height"]))
    unit = min(_POINTS_PER_PIXEL, *(room / size for room, size in zip(_PAGE, sizes, strict=True)))
    start = rf"\begin{{tikzpicture}}[x={unit:.3f}pt,y=-{unit:.3f}pt,inner sep=0pt]"
    return "\n".join([start, *_commands(root, unit), r"\end{tikzpicture}"])


def _colour(code: str) -> str:
    digits = code[1:] if len(code) == 7 else "".join(2 * digit for digit in code[1:])
    return "{{rgb,255:red,{};green,{};blue,{}}}".format(*bytes.fromhex(digits))


def _options(element: Element, unit: float) -> str:
    get, options = element.get, []
    for name, option in (("fill", "fill"), ("stroke", "draw")):
        options += [f"{option}={_colour(get(name, ''))}"] if get(name, "").startswith("#") else []
    options.append(f"line width={float(get('stroke-width', '1')) * unit:.2f}pt")
    options += [f"draw opacity={get('stroke-opacity')}"] if get("stroke-opacity") else []
    options += [f"rounded corners={float(get('rx', '0')) * unit:.1f}pt"] if get("rx") else []
    if len(dashes := get("stroke-dasharray", "").split()) == 2:
        options.append("dash pattern=on {:.1f}pt off {:.1f}pt".format(*(float(length) * unit for length in dashes)))
    if turn := re.fullmatch(r"rotate\((\S+) (\S+) (\S+)\)", get("transform", "")):
        options.append(f"rotate around={{{-float(turn[1])}:({turn[2]},{turn[3]})}}")
    return ",".join(options)


def _path(data: str) -> str:
    parts, x, y = [], 0.0, 0.0
    for letter, rest in re.findall(r"([A-Za-z])([^A-Za-z]*)", data):
        numbers = [float(number) for number in re.findall(r"-?[\d.]+", rest)]
        if letter == "z":
            parts.append("-- cycle")
            continue
        ends = {"V": (x, numbers[-1]), "H": (numbers[-1], y), "l": (x + numbers[0], y + numbers[-1])}
        ends |= {"v": (x, y + numbers[-1]), "h": (x + numbers[-1], y)}
        x, y = ends.get(letter) or numbers[-2:]
        curve = ".. controls ({:g},{:g}) and ({:g},{:g}) ..".format(*numbers) if letter == "C" else "--"
        parts.append(f"{'' if letter == 'M' else curve} ({x:g},{y:g})")
    return " ".join(parts)


def _commands(parent: Element, unit: float) -> Iterator[str]:
    for element in parent:
        tag, get = element.tag.rpartition("}")[2], element.get
        place = f"({get('x', '0')},{get('y', '0')})"
        if tag == "g":
            shift = re.fullmatch(r"translate\((\S+) (\S+)\)", get("transform", ""))
            yield from [rf"\begin{{scope}}[shift={{({shift[1]},{shift[2]})}}]"] if shift else ()
            yield from _commands(element, unit)
            yield from [r"\end{scope}"] if shift else ()
        elif tag == "rect":
            yield rf"\path[{_options(element, unit)}] {place} rectangle ++({get('width')},{get('height')});"
        elif tag == "path":
            yield rf"\path[{_options(element, unit)}] {_path(get('d', ''))};"
        elif tag == "text" and element.text:
            font = r"\sffamily" + r"\bfseries" * bool(get("font-weight")) + r"\slshape" * bool(get("font-style"))
            scale, anchor = float(get("font-size", "12")) * unit / 10, _ANCHORS[get("text-anchor", "start")]
            options = f"anchor={anchor},scale={scale:.2f},text={_colour(get('fill', '#000'))},font={font}"
            yield rf"\node[{options}] at {place} {{{escaped(element.text)}}};"
