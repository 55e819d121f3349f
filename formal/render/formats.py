"""The kinds of file that a document is written as."""

from importlib import import_module
from pathlib import Path

from formal.render.document import Document
from formal.runtime.errors import InputError, Place
from formal.runtime.extras import extra
from formal.runtime.files import reading, replacing

_WRITERS = {".html": "html", ".htm": "html", ".md": "markdown", ".tex": "latex", ".pdf": "pdf"}


def check_destination(path: Path) -> None:
    """Raises now what `write` would raise only after the work is done."""
    if path.suffix.lower() not in _WRITERS:
        raise InputError("its ending names no format", "End it with .html, .md, .tex or .pdf.", Place(str(path)))
    if path.is_dir() or not path.parent.is_dir():
        cause = "it is a folder" if path.is_dir() else "its folder does not exist"
        raise InputError(f"cannot write it: {cause}", "Name a file in a folder that exists.", Place(str(path)))
    if path.suffix.lower() == ".pdf":
        with extra("pdf"):
            import_module("typst")


def is_manuscript(path: Path) -> bool:
    if path.suffix.lower() != ".tex":
        return False
    with reading(path):
        content = path.read_bytes()
    return (rb"\documentclass" in content or rb"\section" in content) and rb"\formalfit" not in content


def write(document: Document, path: Path) -> None:
    """An earlier file stays whole unless the new one is complete."""
    check_destination(path)
    kind = _WRITERS[path.suffix.lower()]
    writer = import_module(f"formal.render.{kind}")
    content = writer.pdf(document) if kind == "pdf" else writer.page(document).encode()
    with replacing(path) as draft:
        draft.write_bytes(content)
