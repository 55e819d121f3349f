"""A torch module reaches the rules as ONNX, so that there is one front end for real models."""

import inspect
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from unittest import mock

from formal.runtime.errors import InputError
from formal.runtime.extras import extra


def export(module: Any, example_inputs: Any, path: Path) -> None:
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
        _export(torch, wrapper.eval(), tuple(given[name] for name in names), names, path)
    finally:
        torch.backends.mha.set_fastpath_enabled(fast)
        for part, training in modes:
            part.training = training


def _export(torch: Any, module: Any, inputs: tuple[Any, ...], names: list[str], path: Path) -> None:
    """The tracing exporter is many times quicker; the newer one knows more operators."""
    reasons = []
    for options in ({"dynamo": False, "opset_version": 17}, {"dynamo": True}):
        try:
            # On failure the tracing exporter prints its whole graph from C++, whatever `verbose` says.
            with warnings.catch_warnings(), mock.patch.object(torch._C, "_jit_onnx_log", create=True):
                warnings.simplefilter("ignore")
                torch.onnx.export(module, inputs, str(path), input_names=names, verbose=False, **options)
            return
        except Exception as error:  # the module is the user's own code, and may raise anything
            reasons.append(f"{type(error).__name__}: {str(error).strip()[:300]}")
    raise InputError(f"torch cannot export the module: {reasons[0]}", "Check that it runs on the example inputs.")
