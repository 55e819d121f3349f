"""Calling a user's function: with fresh arguments, under a limit of time, and whatever it does."""

import ctypes
import importlib.util
import inspect
import sys
import threading
import traceback
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

import numpy as np

from formal.conformance.formula import Formula, split_reference
from formal.language.tree import ONE, Type
from formal.runtime.errors import InputError, Place, did_you_mean
from formal.runtime.extras import extra
from formal.runtime.files import reading
from formal.values import Complex, Matrix, Value

T = TypeVar("T")
Array = np.ndarray[Any, Any]

_IMPORT_SECONDS = 120


class Hangs(Exception):
    pass


class Raises(Exception):
    """What the user's code raised is the `__cause__`."""

    @property
    def is_numerical(self) -> bool:
        """Whether it is what Python or LAPACK raise in place of an infinity or a NaN."""
        error = self.__cause__
        return isinstance(error, ArithmeticError) or "LinAlg" in type(error).__name__ or "math domain" in str(error)


class WrongShape(Exception):
    pass


class _Abandoned(BaseException):
    pass


class Runner:
    """Runs code on a thread of its own, so that we can walk away from it. A closure could not go to another process."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self._jobs: SimpleQueue[Callable[[], Any] | None] = SimpleQueue()
        self._answers: SimpleQueue[tuple[Any, BaseException | None]] = SimpleQueue()
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def _serve(self) -> None:
        while job := self._jobs.get():
            try:
                with np.errstate(all="ignore"):
                    self._answers.put((job(), None))
            except BaseException as error:  # even `sys.exit()` in the user's code is only something to report
                self._answers.put((None, error))

    def __call__(self, job: Callable[[], T], seconds: float | None = None) -> T:
        with warnings.catch_warnings(), redirect_stdout(sys.stderr):
            warnings.simplefilter("ignore")
            self._jobs.put(job)
            try:
                value, error = self._answers.get(timeout=seconds or self.seconds)
            except Empty:
                self.close()
                ctypes.pythonapi.PyThreadState_SetAsyncExc(
                    ctypes.c_ulong(self._thread.ident or 0), ctypes.py_object(_Abandoned)
                )
                raise Hangs(f"it does not return within {seconds or self.seconds:g} s") from None
        if error is not None:
            raise Raises(f"it raises {type(error).__name__}: {error}"[:400].rstrip(": ")) from error
        return value  # type: ignore[no-any-return]

    def close(self) -> None:
        self._jobs.put(None)


def load_function(reference: str) -> Callable[..., Any]:
    """Runs the file of `FILE.py:FUNCTION` as a module, with its folder first on the path as for a script."""
    path, name = split_reference(reference, ".py")
    place = Place(str(path))
    if not name:
        raise InputError("no function is named", f"Write {path}:FUNCTION.", place)
    with reading(path):
        path.open("rb").close()
    spec = importlib.util.spec_from_file_location(f"_compared_{path.stem}", path)
    if spec is None or spec.loader is None:
        raise InputError("this is not a Python file", "Name the formula first, and then FILE.py:FUNCTION.", place)
    found: Any = importlib.util.module_from_spec(spec)
    sys.modules[spec.name], loader, runner = found, spec.loader, Runner(_IMPORT_SECONDS)
    sys.path.insert(0, str(path.resolve().parent))
    try:
        runner(lambda: loader.exec_module(found))
    except (Raises, Hangs) as error:
        cause = error.__cause__
        lines = [
            frame.lineno
            for frame in traceback.extract_tb(cause.__traceback__ if cause else None)
            if frame.filename == spec.origin
        ]
        line = lines[-1] if lines else getattr(cause, "lineno", 0)
        remedy = 'It must run as a module: put what a script does under `if __name__ == "__main__":`.'
        raise InputError(f"when the file is imported, {error}", remedy, place._replace(line=line or 0)) from None
    finally:
        runner.close()
    for part in name.split("."):
        if not hasattr(found, part):
            known = [key for key in dir(found) if not key.startswith("_") and inspect.isfunction(getattr(found, key))]
            raise InputError(
                f"there is no function `{name}`",
                did_you_mean(part, known) or f"It has: {', '.join(known) or 'none'}.",
                place,
            )
        found = getattr(found, part)
    if not callable(found):
        raise InputError(f"`{name}` is not a function", "Name a function, or an object that can be called.", place)
    return found  # type: ignore[no-any-return]


def check_signature(formula: Formula, function: Callable[..., Any]) -> None:
    for type, what in (*((x.type, f"`{x}`") for x in formula.arguments), (formula.body.type, "its value")):
        if not (type.is_number or type.is_array or type.kind == "bool"):
            remedy = (
                "Only numbers, truth values, vectors and matrices pass to and from code; write a family as a matrix."
            )
            raise InputError(f"in `{formula.name}`, {what} has the type {type}", remedy, formula.place)
    try:
        signature = inspect.signature(function)
    except (TypeError, ValueError):
        return
    try:
        signature.bind(*formula.arguments)
    except TypeError as error:
        remedy = "Arguments are passed in order. Give a constant its value with `def`, or wrap the function."
        cause = f"the function takes {signature}, and cannot be called as {formula.heading}: {error}"
        raise InputError(cause, remedy, formula.place) from None


def as_array(value: Value, type: Type, convert: Callable[[Value], Any] = float, dtype: Any = float) -> Any:
    """A value as code takes it: a Python number, or an array with one axis for a vector and two for a matrix."""
    if isinstance(value, Matrix):
        array = np.array([[convert(x) for x in row] for row in value.rows], dtype)
        return array[:, 0].copy() if type.is_vector else array
    if type.kind == "complex":
        return complex(float(value.re), float(value.im)) if isinstance(value, Complex) else complex(float(value))
    return value if type.kind in ("int", "bool") else convert(value)


def shaped(result: Array, type: Type, shape: tuple[int, int]) -> Array:
    """The entries of what the code returned, if it has a shape that can stand for `shape`."""
    if type.is_vector or not type.is_array or type.sizes[0] is ONE:
        flat = (shape[0] * shape[1],)
        allowed = {shape, flat, *[()] * (flat == (1,))}
        wanted = flat if type.is_vector else shape if type.is_array else ()
    else:
        allowed, wanted = {shape}, shape
    if result.shape not in allowed:
        raise WrongShape(f"it returns the shape {result.shape}, where the formula has {wanted or 'one number'}")
    return result.ravel()


def numbers_in(result: Any) -> Array:
    if hasattr(result, "detach"):
        result = result.detach().cpu().numpy()
    try:
        array = np.asarray(result)
    except ValueError:
        array = np.asarray(None)
    if array.dtype.kind == "O" and array.size and all(isinstance(x, int) for x in array.flat):
        return np.array([float(min(max(x, -(10**308)), 10**308)) for x in array.flat]).reshape(array.shape)
    if array.dtype.kind not in "biufc":
        raise WrongShape(f"it returns {'None' if result is None else 'a ' + type(result).__name__}, not numbers")
    return array.astype(complex if array.dtype.kind == "c" else float)


@contextmanager
def double_precision() -> Iterator[None]:
    """So that `torch.eye(n)` and `torch.zeros(n)` in the user's code fit the arguments."""
    with extra("torch"):
        import torch
    before = torch.get_default_dtype()
    try:
        torch.set_default_dtype(torch.float64)
        yield
    finally:
        torch.set_default_dtype(before)


def tensors(arguments: list[Any], needs_gradient: bool = False) -> list[Any]:
    import torch

    def tensor(x: Any) -> Any:
        return x if isinstance(x, int) else torch.from_numpy(np.array(x)).requires_grad_(needs_gradient)

    return list(map(tensor, arguments))
