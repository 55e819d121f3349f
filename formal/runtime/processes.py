"""One worker process, from both ends: how it is started and stopped, and the loop that it runs.

`multiprocessing` is not used, because without `fork` it runs the user's main script again. A worker is forked where
that is safe, and is otherwise a fresh interpreter that imports only what it is sent. Pipes are read by threads, since
Windows cannot wait on several pipes.
"""

import gc
import os
import pickle
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Iterable
from contextlib import suppress
from importlib import import_module
from io import FileIO
from queue import SimpleQueue
from typing import Any, NoReturn, cast

from formal.runtime.depth import allow_deep_trees
from formal.runtime.errors import InputError

READY = b""  # a worker's word that it has loaded a function; the time of an item runs from here

_START = "import sys; sys.path[:] = sys.argv[1:]; from formal.runtime.processes import serve; serve(0, 1)"
_HEADER_BYTES = 8
_pipes: set[FileIO] = set()  # our ends, which a forked worker must close so that the others see when we are gone
_readers: set[str] = set()  # the system's ids of our threads, which hold no lock and so do not stand in a fork's way


def can_fork() -> bool:
    """Only on Linux, and only while no other thread (a notebook's, or a numerical library's) might hold a lock."""
    if sys.platform != "linux" or not os.path.isdir("/proc/self/task"):
        return False
    threads = set(os.listdir("/proc/self/task"))
    _readers.intersection_update(threads)
    return len(threads - _readers) == 1


def _write(pipe: FileIO, message: bytes) -> None:
    rest = memoryview(len(message).to_bytes(_HEADER_BYTES) + message)
    while rest:
        rest = rest[pipe.write(rest) :]


def _read(pipe: FileIO, length: int) -> bytes:
    parts = []
    while length:
        parts.append(pipe.read(min(length, 2**20)))
        if not parts[-1]:
            raise EOFError
        length -= len(parts[-1])
    return b"".join(parts)


def _listen(pipe: FileIO, deliver: Callable[[bytes], object], closed: Callable[[], object]) -> threading.Thread:
    def listen() -> None:
        with suppress(EOFError, OSError), pipe:
            while True:
                deliver(_read(pipe, int.from_bytes(_read(pipe, _HEADER_BYTES))))
        _pipes.discard(pipe)
        closed()

    thread = threading.Thread(target=listen, daemon=True)
    thread.start()
    return thread


class Worker:
    """Each of its messages is put in `inbox` beside the worker, and None when it has ended."""

    def __init__(self, inbox: "SimpleQueue[tuple[Worker, bytes | None]]", may_fork: bool = True) -> None:
        self.is_forked = may_fork and can_fork()
        self.function: object = None  # the one that it has loaded
        self.is_loading = False
        self.items = 0
        replies = self._fork() if self.is_forked else self._spawn()
        _pipes.update((self._requests, replies))
        reader = _listen(replies, lambda message: inbox.put((self, message)), lambda: inbox.put((self, None)))
        _readers.add(str(reader.native_id))

    def _fork(self) -> FileIO:
        (their_input, our_output), (our_input, their_output) = os.pipe(), os.pipe()
        self._requests, replies = FileIO(our_output, "w"), FileIO(our_input)
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # of threads: see `can_fork`
            self.pid = os.fork()
        if not self.pid:
            try:
                for pipe in (self._requests, replies, *_pipes):
                    pipe.close()
                serve(their_input, their_output)
            finally:
                os._exit(1)
        os.close(their_input)
        os.close(their_output)
        return replies

    def _spawn(self) -> FileIO:
        from subprocess import PIPE, Popen

        command = [sys.executable, "-P", "-c", _START, *map(str, sys.path)]
        self._process = Popen(command, stdin=PIPE, stdout=PIPE, bufsize=0)
        self.pid, self._requests = self._process.pid, cast(FileIO, self._process.stdin)
        return cast(FileIO, self._process.stdout)

    def load(self, function: object, modules: Iterable[str] = ()) -> None:
        """Has it import the modules and take the function, unless it has. It then answers READY."""
        if function is not self.function:
            self._send((pickle.dumps(function), None, None, [*modules]))
            self.function, self.is_loading = function, True

    def ask(self, item: object, seconds: float | None) -> None:
        self._send((None, pickle.dumps(item), seconds, []))
        self.items += 1

    def _send(self, request: object) -> None:
        with suppress(OSError):  # it has died, which its reader reports
            _write(self._requests, pickle.dumps(request))

    def exceeds(self, memory: int) -> bool:
        """Whether it holds more than so many bytes, with its own children but without what a fork shares with us."""
        import psutil

        with suppress(psutil.Error):
            process = psutil.Process(self.pid)
            # On Windows, the interpreter of a virtual environment is the child of a launcher.
            family = [process, *process.children()] if sys.platform == "win32" else [process]
            if sum(member.memory_info().rss for member in family) > memory:
                return not self.is_forked or process.memory_full_info().uss > memory
        return False

    def stop(self, is_busy: bool = False) -> int:
        """Ends the process, and what its work has started. Returns its exit status, negative for a signal."""
        if is_busy:
            import psutil

            with suppress(psutil.Error):
                for child in psutil.Process(self.pid).children(recursive=True):
                    child.kill()
        if self.is_forked:
            os.kill(self.pid, signal.SIGKILL)
            status = os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])
        else:
            self._process.kill()
            status = self._process.wait()
        _pipes.discard(self._requests)
        self._requests.close()
        return status


def serve(input_descriptor: int, output_descriptor: int) -> NoReturn:
    """Answers each request with `(value, None)` or `(None, error)`, until whoever started this process is gone."""
    requests, replies = FileIO(os.dup(input_descriptor)), FileIO(os.dup(output_descriptor), "w")
    _detach()
    inbox: SimpleQueue[bytes] = SimpleQueue()
    _listen(requests, inbox.put, lambda: os._exit(0))
    function: Any = None
    while True:
        new_function, item, seconds, modules = pickle.loads(inbox.get())
        if new_function:
            function, reply = _loaded(new_function, modules), READY
        else:
            _end_after(2 * seconds + 5 if seconds else 0)
            reply = _answer(function, item)
            _end_after(0)
        with suppress(OSError):
            _write(replies, reply)
        # What outlives an item is in caches. Sweeping those again and again would pause later items for a second.
        gc.collect()
        gc.freeze()


def _loaded(function: bytes, modules: Iterable[str]) -> Any:
    """The function, or why it cannot be loaded."""
    try:
        for module in modules:
            import_module(module)
        return pickle.loads(function)
    except BaseException as error:
        return error


def _answer(function: Any, item: bytes) -> bytes:
    if isinstance(function, BaseException):
        return pickle.dumps((None, _portable(function)))
    try:
        return pickle.dumps((function(pickle.loads(item)), None))
    except BaseException as error:
        return pickle.dumps((None, _portable(error)))


def _detach() -> None:
    """Leaves Ctrl-C to the parent, keeps its standard output clean, and holds numerical libraries to one core."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr = open(2, "w", buffering=1, errors="replace", closefd=False)  # noqa: SIM115
    for library in ("OMP", "OPENBLAS", "MKL"):
        os.environ.setdefault(f"{library}_NUM_THREADS", "1")
    allow_deep_trees()
    gc.freeze()  # collecting what a fork inherited would copy every page of it
    gc.set_threshold(20_000)


def _end_after(seconds: float) -> None:
    """Has the system end this process, should the parent die while code in C keeps every thread of ours waiting."""
    if sys.platform != "win32":
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(int(min(seconds, 10**8)))


def _portable(error: BaseException) -> Exception:
    """An error that the parent can read without importing whatever raised it."""
    if isinstance(error, InputError | MemoryError):
        return error if isinstance(error, InputError) else MemoryError()
    if os.environ.get("FORMAL_DEBUG"):
        sys.excepthook(type(error), error, error.__traceback__)
    return RuntimeError(f"{type(error).__name__}: {error}")
