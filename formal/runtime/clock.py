"""Budgets of processor time for work inside one worker.

A budget counts processor time rather than wall time, so that what a method achieves does not depend on the load of the
machine. A watchdog thread raises `OutOfTime` in the working thread, which also stops libraries written in Python. Code
in C is stopped by the callback of `interrupting`, or else when the worker is killed.
"""

import ctypes
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

T = TypeVar("T")
_POLL_SECONDS = 0.01
_IMPORT_LOCKS = getattr(sys.modules["_frozen_importlib"], "_module_locks", ())


class OutOfTime(BaseException):
    """Not an `Exception`, so that no library's `except Exception` can swallow it."""


class _Clock:
    def __init__(self) -> None:
        self.deadlines: list[float] = []
        self.interrupts: list[Callable[[], object]] = []
        self.cuts = 0
        self.excused = 0.0
        self.outer_imports = 0
        self.thread = 0
        self.watched = False
        self.running = threading.Event()

    def now(self) -> float:
        return time.process_time() - self.excused

    def importing(self) -> bool:
        # Each import in progress holds a lock. Walking the frames of a running thread instead can read freed memory.
        return len(_IMPORT_LOCKS) > self.outer_imports

    def watch(self) -> None:
        late = None
        while self.running.wait():
            before = time.process_time()
            time.sleep(_POLL_SECONDS)
            if self.importing():
                # An import that is stopped leaves its library broken, and its cost is no method's fault.
                self.excused += time.process_time() - before
                continue
            deadline = self.deadlines[-1:]
            expired = deadline if deadline and self.now() > deadline[0] else None
            if expired:
                for interrupt in self.interrupts[:]:
                    interrupt()
            # The work gets one poll to stop by itself, which is cleaner than being stopped.
            if expired and expired == late == self.deadlines[-1:]:
                ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(self.thread), ctypes.py_object(OutOfTime))
                expired = None
            late = expired


_clock = _Clock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: _Clock.__init__(_clock))


def now() -> float:
    """The processor time that budgets count."""
    return _clock.now()


def remaining() -> float:
    """The seconds left of the innermost budget."""
    return _clock.deadlines[-1] - _clock.now() if _clock.deadlines else 3600.0


def tick() -> None:
    """Raises `OutOfTime` if the budget is spent. Call it after a library gave up because it was interrupted."""
    if remaining() <= 0:
        raise OutOfTime


def cuts() -> int:
    """How many budgets have run out so far. Work that failed without raising this would fail with more time too."""
    return _clock.cuts


def _is_our_doing(error: type[BaseException]) -> bool:
    """Whether a finaliser's error comes from a budget.

    One that is hit cannot pass `OutOfTime` on; the watchdog raises it again, so nothing is lost. One whose constructor
    was hit finds its attributes missing.
    """
    return error is OutOfTime or (error is AttributeError and _clock.cuts > 0)


def within(seconds: float, work: Callable[[], T]) -> T | None:
    """The result of `work`, or None if it takes more than `seconds`. An outer budget that runs out raises past this."""
    if not _clock.watched:
        _clock.watched = True
        report = sys.unraisablehook
        sys.unraisablehook = lambda it: None if _is_our_doing(it.exc_type) else report(it)
        threading.Thread(target=_clock.watch, daemon=True).start()
    depth, interrupts = len(_clock.deadlines), len(_clock.interrupts)
    if not depth:
        _clock.thread, _clock.outer_imports = threading.get_ident(), len(_IMPORT_LOCKS)
        _clock.running.set()
    try:
        try:
            _clock.deadlines.append(_clock.now() + min(seconds, remaining()))
            return work()
        finally:
            del _clock.deadlines[depth:], _clock.interrupts[interrupts:]
    except (OutOfTime, ctypes.ArgumentError) as error:
        # ctypes wraps whatever is raised while it converts an argument.
        if isinstance(error, ctypes.ArgumentError) and OutOfTime.__name__ not in str(error):
            raise
        del _clock.deadlines[depth:]
        _clock.cuts += 1
        tick()
        return None
    finally:
        if not depth:
            _clock.running.clear()


@contextmanager
def interrupting(interrupt: Callable[[], object]) -> Iterator[None]:
    """Has `interrupt` called, from another thread, if the budget runs out during the block."""
    depth = len(_clock.interrupts)
    _clock.interrupts.append(interrupt)
    try:
        yield
    finally:
        del _clock.interrupts[depth:]
