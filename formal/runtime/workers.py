"""Work under limits of time and memory, on local processes that can be killed or on a Dask cluster.

    for answer in workers.map(partial(function, settings), items, seconds=10):
        if isinstance(answer, Failure): ...

The function, the items and the answers are pickled, so the function stands at the top level of a module other than
`__main__`, or is a `partial` of such a one. A worker receives it once and lives on, so `functools.cache` keeps a model
loaded between items.
"""

import os
import pickle
import signal
import time
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from importlib import import_module
from queue import Empty, SimpleQueue
from typing import Any, Literal, Protocol, TypeVar

from formal.runtime.depth import allow_deep_trees
from formal.runtime.errors import InputError
from formal.runtime.processes import READY, Worker, can_fork

Item = TypeVar("Item")
Answer = TypeVar("Answer")

MEMORY = 2 * 2**30  # bytes, for each worker
_POLL_SECONDS = 0.1
_LOADING_SECONDS = 120  # allowed for starting and importing, beyond the time of the item
_LOOKAHEAD = 4096  # items that may be finished behind one that is slow


@dataclass(frozen=True)
class Failure:
    """Stands in the place of an answer. `error` is set if the function raised `InputError`."""

    kind: Literal["time", "memory", "crash", "error", "interrupted"]
    message: str
    seconds: float = 0.0
    error: InputError | None = None


class Pool(Protocol):
    """What `map` is built on, for callers whose items wait for each other."""

    @property
    def idle(self) -> int:
        """How many more items it can take now."""

    def submit(self, key: Hashable, function: Callable[[Any], object], item: object, seconds: float | None) -> None: ...

    def prepare(self, function: Callable[[Any], object], number: int) -> None:
        """Has so many workers load the function while the caller is still making its items."""

    def collect(self) -> list[tuple[Any, Any]]:
        """The keys and answers of items that have ended. Waits for one, but only for a moment."""

    def cancel(self, key: Hashable) -> None: ...

    def close(self) -> None: ...


@dataclass
class _Task:
    key: Hashable
    seconds: float | None
    started: float


class LocalPool:
    """Up to `jobs` workers, each started when it is first needed.

    Once a worker has been lost, the modules in `warm` are imported ahead of the next item's time: once for all where
    workers are forked. They must start no threads. A worker that has done `lifetime` items gives way to a fresh
    interpreter, so that what its libraries have cached cannot grow without bound.
    """

    def __init__(
        self, jobs: int | None = None, memory: int = MEMORY, warm: Sequence[str] = (), lifetime: int | None = None
    ) -> None:
        allow_deep_trees()
        self.jobs, self.memory, self._warm, self._lifetime = jobs or cores(), memory, warm, lifetime
        self._modules: Sequence[str] = ()
        self._inbox: SimpleQueue[tuple[Worker, bytes | None]] = SimpleQueue()
        self._free: list[Worker] = []
        self._busy: dict[Worker, _Task] = {}
        self._next_check = 0.0

    @property
    def idle(self) -> int:
        return self.jobs - len(self._busy)

    def submit(self, key: Hashable, function: Callable[[Any], object], item: object, seconds: float | None) -> None:
        if not self._busy:
            self._receive(0)  # a worker may have died since it was last used
        self.prepare(function, 1)
        worker = self._free[-1]
        worker.load(function, self._modules)
        worker.ask(item, seconds)
        self._busy[self._free.pop()] = _Task(key, seconds, time.monotonic())

    def prepare(self, function: Callable[[Any], object], number: int) -> None:
        while len(self._free) < min(number, self.idle):
            for module in self._modules if can_fork() else ():
                import_module(module)
            self._start(function)

    def _start(self, function: object, may_fork: bool = True) -> None:
        self._free.append(Worker(self._inbox, may_fork))
        self._free[-1].load(function, self._modules)

    def collect(self) -> list[tuple[Any, Any]]:
        ended = self._receive(_POLL_SECONDS)
        if time.monotonic() >= self._next_check:
            self._next_check = time.monotonic() + _POLL_SECONDS / 2
            for worker, task in list(self._busy.items()):
                if failure := self._excess(worker, task):
                    self._stop(worker)
                    ended.append((task.key, failure))
        return ended

    def cancel(self, key: Hashable) -> None:
        for worker in [worker for worker, task in self._busy.items() if task.key == key]:
            self._stop(worker)

    def close(self) -> None:
        """Ends all workers. The pool can still be used."""
        for worker in [*self._busy, *self._free]:
            self._stop(worker)

    def _stop(self, worker: Worker) -> int:
        is_busy = self._busy.pop(worker, None) is not None
        if is_busy:
            self._modules = self._warm
        else:
            self._free.remove(worker)
        return worker.stop(is_busy)

    def _receive(self, patience: float) -> list[tuple[Any, Any]]:
        ended: list[tuple[Any, Any]] = []
        with suppress(Empty):
            while True:
                worker, message = self._inbox.get(timeout=patience)
                patience, task = 0, self._busy.get(worker)
                if message == READY:
                    worker.is_loading = False
                    if task:
                        task.started = time.monotonic()
                elif task:
                    ended.append((task.key, self._answer(worker, task, message)))
                elif worker in self._free:
                    self._stop(worker)
        return ended

    def _answer(self, worker: Worker, task: _Task, message: bytes | None) -> object:
        seconds = time.monotonic() - task.started
        if message is None:
            status = self._stop(worker)
            how = signal.strsignal(-status) if status < 0 else f"exit status {status}"
            return Failure("crash", f"the worker ended unexpectedly ({how})", seconds)
        del self._busy[worker]
        self._free.append(worker)
        if worker.items == self._lifetime:
            self._stop(worker)
            self._start(worker.function, may_fork=False)
        value, error = pickle.loads(message)
        if error is None:
            return value
        if isinstance(error, MemoryError):
            return Failure("memory", "ran out of memory", seconds)
        return Failure("error", str(error), seconds, error if isinstance(error, InputError) else None)

    def _excess(self, worker: Worker, task: _Task) -> Failure | None:
        seconds = time.monotonic() - task.started
        if task.seconds is not None and seconds > task.seconds + worker.is_loading * _LOADING_SECONDS:
            return Failure("time", f"stopped after {seconds:.1f} s", seconds)
        if seconds > 2 * _POLL_SECONDS and worker.exceeds(self.memory):
            return Failure("memory", f"stopped for using more than {self.memory // 2**20} MiB of memory", seconds)
        return None


def cores() -> int:
    """The cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def open_pool(jobs: int | None = None, cluster: str | None = None, **limits: Any) -> Pool:
    """Local workers, or those of the Dask scheduler at the address `cluster`. `limits` are those of `LocalPool`."""
    if cluster is None:
        return LocalPool(jobs, **limits)
    from formal.runtime.cluster import ClusterPool

    return ClusterPool(cluster, limits)


def map(
    function: Callable[[Item], Answer],
    items: Iterable[Item],
    *,
    jobs: int | None = None,
    seconds: float | None = None,
    memory: int = MEMORY,
    cluster: str | None = None,
) -> Iterator[Answer | Failure]:
    """`function(item)` for each item, in order and as soon as it is known. Items are read only as they are needed.

    An item that raises, crashes its worker, or takes more than `seconds` of wall time or `memory` bytes gives a
    `Failure`, and costs no other item anything. After Ctrl-C the answers that are finished still come, in their places
    among failures of the kind "interrupted", and then `KeyboardInterrupt`.
    """
    waiting = enumerate(items)
    finished: dict[int, Answer | Failure] = {}
    given = taken = 0
    with closing(open_pool(jobs, cluster, memory=memory)) as pool:
        try:
            while True:
                while pool.idle > 0 and taken < given + _LOOKAHEAD and (entry := next(waiting, None)):
                    pool.submit(entry[0], function, entry[1], seconds)
                    taken += 1
                if given in finished:
                    given += 1
                    yield finished.pop(given - 1)
                elif given == taken:
                    return
                else:
                    finished.update(pool.collect())
        except KeyboardInterrupt:
            pool.close()
            for position in range(given, max(finished, default=0) + bool(finished)):
                yield finished.get(position, Failure("interrupted", "interrupted"))
            raise
