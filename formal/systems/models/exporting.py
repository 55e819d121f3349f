"""A torch module reaches the rules as ONNX, so that there is one front end for real models."""

import inspect
import io
import re
import warnings
from collections.abc import Mapping
from contextlib import redirect_stderr
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import numpy as np
import onnxruntime

from formal.runtime.errors import InputError
from formal.runtime.extras import extra
from formal.systems.findings import UNKNOWN, Coordination, Finding

CLOSE = 2e-5  # the relative gap between a module and its export that rounding explains
_COLOUR = r"\x1b\[\d*m"
_EXPORTERS: dict[str, dict[str, Any]] = {"traced": {"dynamo": False, "opset_version": 17}, "compiled": {"dynamo": True}}


class Export(NamedTuple):
    path: Path
    gap: float

    def about(self, module: Any, result: Coordination) -> Coordination:
        """What the verdict on this export says of the module."""
        result = replace(result, name=type(module).__name__)
        if self.gap <= CLOSE:
            return result
        message = (
            f"torch's export differs from the module by {self.gap:.1g} of its output; the export is {result.verdict}"
        )
        return replace(
            result, findings=(Finding(UNKNOWN, result.name, message, "Check the module's parts one by one."),)
        )


def export(module: Any, example_inputs: Any, folder: Path) -> Export:
    """Traces `module` at the sizes of the example, in evaluation mode, and leaves its modes as they were."""
    with extra("torch"):
        import torch
    if not isinstance(module, torch.nn.Module):
        raise InputError(f"cannot check a {type(module).__name__}", "Give a path, a `Spec` or a torch module.")
    if example_inputs is None:
        raise InputError("a torch module needs example inputs", "Call check(module, (x, mask)), with 2 or more items.")
    by_name = isinstance(example_inputs, Mapping)
    if by_name:
        given = dict(example_inputs)
    else:
        arguments = example_inputs if isinstance(example_inputs, tuple | list) else (example_inputs,)
        parameters = inspect.signature(module.forward).parameters.values()
        known = [own.name for own in parameters if own.kind is own.POSITIONAL_OR_KEYWORD]
        given = {known[index] if index < len(known) else f"input{index}": x for index, x in enumerate(arguments)}
    names = [name for name, x in given.items() if isinstance(x, torch.Tensor)]

    def tensors(result: Any) -> list[Any]:
        parts = list(result.values()) if isinstance(result, Mapping) else result
        if isinstance(parts, tuple | list):
            return [tensor for part in parts for tensor in tensors(part)]
        return [result] if isinstance(result, torch.Tensor) else []

    def forward(_: Any, *traced: Any) -> tuple[Any, ...]:
        call = given | dict(zip(names, traced, strict=True))
        return tuple(tensors(module(**call) if by_name else module(*call.values())))

    wrapper = type("Checked", (torch.nn.Module,), {"forward": forward})()
    wrapper.model = module
    modes, fast = [(part, part.training) for part in module.modules()], torch.backends.mha.get_fastpath_enabled()
    try:
        torch.backends.mha.set_fastpath_enabled(False)  # its fused kernels have no ONNX form
        return _export(torch, wrapper.eval(), tuple(given[name] for name in names), names, folder)
    finally:
        torch.backends.mha.set_fastpath_enabled(fast)
        for part, training in modes:
            part.training = training


def _export(torch: Any, module: Any, inputs: tuple[Any, ...], names: list[str], folder: Path) -> Export:
    """The tracing exporter is many times quicker, but knows fewer operators and gets some wrong without a word.

    So an export stands for the module only if it computes the same numbers.
    """
    try:
        with torch.no_grad():
            expected = [y.detach().cpu().double().numpy() for y in module(*inputs)]
    except Exception as error:  # the module is the user's own code, and may raise anything
        raise InputError(f"the module does not run: {_said(error)}", "Check the example inputs.") from error
    feeds = {name: x.detach().cpu() for name, x in zip(names, inputs, strict=True)}
    gaps, reason = {}, ""
    for name, options in _EXPORTERS.items():
        path = folder / f"{name}.onnx"
        try:
            # On failure the tracing exporter prints its whole graph from C++, whatever `verbose` says.
            quiet = mock.patch.object(torch._C, "_jit_onnx_log", create=True)
            with warnings.catch_warnings(), quiet, redirect_stderr(io.StringIO()):
                warnings.simplefilter("ignore")
                torch.onnx.export(module, inputs, str(path), input_names=names, verbose=False, **options)
            gaps[path] = _gap(path, feeds, expected)
        except Exception as error:
            reason = reason or _said(error)
        if gaps.get(path, np.inf) <= CLOSE:
            break
    if gaps:
        return Export(min(gaps, key=gaps.__getitem__), min(gaps.values()))
    raise InputError(f"torch cannot export the module: {reason}", "Use float32, and no random or custom operators.")


def _said(error: Exception) -> str:
    return f"{type(error).__name__}: {re.sub(_COLOUR, '', str(error)).strip()[:300]}"


def _gap(path: Path, feeds: Mapping[str, Any], expected: list[Any]) -> float:
    """The largest difference between an export's outputs and the module's, relative to their size."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"], enable_fallback=0)
    results = session.run(None, {port.name: feeds[port.name].numpy() for port in session.get_inputs()})
    gaps = [0.0]
    for ours, theirs in zip(results, expected, strict=True):
        finite = np.isfinite(theirs) & np.isfinite(ours)
        unit = 100 if ours.dtype == np.float16 else 1
        gaps.append(
            np.abs(ours[finite] - theirs[finite]).max(initial=0) / np.abs(theirs[finite]).max(initial=1e-9) / unit
        )
    return max(gaps)
