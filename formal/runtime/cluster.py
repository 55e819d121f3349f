"""The workers of a Dask scheduler, as a pool.

Each thread of a Dask worker keeps a local worker of ours and passes the item on. So the limits are those of a local
run, an item that crashes cannot take a Dask worker with it, and Dask runs again the items of a worker that it loses.
"""

import pickle
import threading
import time
from collections.abc import Callable, Hashable
from contextlib import suppress
from functools import lru_cache
from queue import Empty, SimpleQueue
from typing import Any

from formal.runtime.depth import allow_deep_trees
from formal.runtime.errors import InputError
from formal.runtime.extras import extra
from formal.runtime.identity import source_digest
from formal.runtime.workers import Failure, LocalPool

_CONNECT_SECONDS = 10
_NO_WORKER_SECONDS = 60
_ITEMS_PER_THREAD = 4  # those that wait hide the time of the round trip
_local = threading.local()


class ClusterPool:
    def __init__(self, address: str, limits: dict[str, Any]) -> None:
        with extra("cluster"):
            from distributed import Client
        allow_deep_trees()
        try:
            self._client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError, TypeError) as error:
            remedy = "Give the address that `dask scheduler` prints, such as tcp://127.0.0.1:8786."
            raise InputError(f"no Dask scheduler answers at `{address}`: {error}", remedy) from None
        self._address, self._settings = address, (limits, source_digest())
        self._function: tuple[object, bytes] = (None, b"")
        self._keys: dict[Any, Hashable] = {}
        self._ended: SimpleQueue[Any] = SimpleQueue()
        self._threads, self._counted, self._staffed = 1, 0.0, time.monotonic()

    @property
    def idle(self) -> int:
        return _ITEMS_PER_THREAD * self._threads - len(self._keys)

    def submit(self, key: Hashable, function: Callable[[Any], object], item: object, seconds: float | None) -> None:
        if function is not self._function[0]:
            self._function = (function, pickle.dumps(function))
        # As bytes, since Dask would look inside lists and tuples for tasks.
        request = pickle.dumps((self._function[1], item, seconds, *self._settings))
        future = self._client.submit(_run, request, pure=False)
        self._keys[future] = key
        future.add_done_callback(self._ended.put)

    def prepare(self, function: Callable[[Any], object], number: int) -> None:
        """Nothing: a cluster's workers outlive a run, and stay loaded."""

    def collect(self) -> list[tuple[Any, Any]]:
        self._count_threads()
        futures: list[Any] = []
        with suppress(Empty):
            while True:
                futures.append(self._ended.get(timeout=0 if futures else 0.1))
        return [(self._keys.pop(future), self._answer(future)) for future in futures if future in self._keys]

    def cancel(self, key: Hashable) -> None:
        for future in [future for future, its_key in self._keys.items() if its_key == key]:
            del self._keys[future]
            future.cancel()

    def close(self) -> None:
        self._keys.clear()
        self._client.close()

    def _answer(self, future: Any) -> object:
        from distributed import KilledWorker

        try:
            return pickle.loads(future.result())
        except KilledWorker:
            return Failure("crash", "each Dask worker that took it was lost")
        except InputError:
            raise
        except Exception as error:
            raise self._trouble(f"{type(error).__name__}: {error}") from None

    def _count_threads(self) -> None:
        """Workers may join and leave during a run."""
        now = time.monotonic()
        if now < self._counted + 1:
            return
        try:
            threads = sum(self._client.nthreads().values())
        except Exception as error:
            raise self._trouble(f"the scheduler no longer answers ({type(error).__name__})") from None
        self._threads, self._counted, self._staffed = max(threads, 1), now, now if threads else self._staffed
        if now > self._staffed + _NO_WORKER_SECONDS:
            raise self._trouble(f"it has had no worker for {_NO_WORKER_SECONDS} s")

    def _trouble(self, cause: str) -> InputError:
        remedy = "Check that the scheduler runs, and that each `dask worker` has this version of formal."
        return InputError(f"the cluster at `{self._address}` failed: {cause}", remedy)


@lru_cache(maxsize=4)
def _load(function: bytes) -> Any:
    """One object for one function, so that a local worker is sent it once."""
    return pickle.loads(function)


def _run(request: bytes) -> bytes:
    """Runs on a Dask worker."""
    allow_deep_trees()
    function, item, seconds, limits, digest = pickle.loads(request)
    if digest != source_digest():
        raise InputError("a Dask worker has another version of formal", "Install the same one on every machine.")
    if getattr(_local, "limits", None) != limits:
        if hasattr(_local, "pool"):
            _local.pool.close()
        _local.pool, _local.limits = LocalPool(1, **limits), limits
    _local.pool.submit(None, _load(function), item, seconds)
    while not (ended := _local.pool.collect()):
        pass
    return pickle.dumps(ended[0][1])
