"""`formal.check`: one entry for specs, ONNX files and torch modules."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from formal.runtime.errors import InputError, Place
from formal.runtime.extras import extra
from formal.systems.findings import Coordination
from formal.systems.specs.builder import Spec
from formal.systems.specs.coordination import check_spec
from formal.systems.specs.reader import SUFFIXES, read_spec
from formal.systems.waivers import Waiver, read_waivers


def is_system(path: Path) -> bool:
    """Whether `check` reads files with this ending."""
    return path.suffix.lower() in (*SUFFIXES, ".onnx")


def check(
    system: Any,
    example_inputs: Any = None,
    *,
    causal: bool = False,
    waivers: str | os.PathLike[str] | Sequence[Waiver] = (),
    sizes: Mapping[str, int] | None = None,
    layouts: Mapping[str, Sequence[str]] | None = None,
) -> Coordination:
    """Whether a system is semantically coordinated.

    `system` is the path of a YAML spec or an ONNX model, a `Spec`, or a torch module with its `example_inputs` (a
    tensor, a tuple or a mapping of keyword arguments). With `causal`, no output may depend on a later token. For a
    model, `sizes` binds dynamic axes by name, and `layouts` gives an input's axes as "batch", "token" or "feature".
    """
    if isinstance(waivers, str | os.PathLike):
        waivers = read_waivers(Path(waivers))
    path = Path(system) if isinstance(system, str | os.PathLike) else None
    if path and not is_system(path):
        remedy = (
            "Give a .yaml spec or an .onnx model. Checkpoints are never loaded, as that can run their author's code."
        )
        raise InputError("cannot tell what this file is", remedy, Place(str(path)))
    if isinstance(system, Spec) or (path and path.suffix.lower() in SUFFIXES):
        if layouts:
            raise InputError("a layout is for a model's inputs", "In a spec, say `tokens:` and `batch:`.")
        return check_spec(read_spec(path or system, sizes), causal, waivers)
    with extra("onnx"):
        from formal.systems.models.checking import check_model
    if path:
        return check_model(path, causal, waivers, sizes or {}, layouts or {})
    from formal.systems.models.exporting import export

    with TemporaryDirectory() as folder:
        exported = export(system, example_inputs, Path(folder))
        return exported.about(system, check_model(exported.path, causal, waivers, sizes or {}, layouts or {}))
