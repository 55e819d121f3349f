"""Many claims on many workers: cited claims first, each claim once, and results in the order that was asked for."""

import heapq
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from importlib import import_module
from typing import Any, Literal

from formal.kernel.result import Outcome, Result
from formal.language.claims import Claim
from formal.prover.cache import Cache, digest, key_of
from formal.runtime.depth import allow_deep_trees
from formal.runtime.errors import InputError
from formal.runtime.workers import MEMORY, Failure, Pool, open_pool

TIMEOUT = 10.0
REPAIR_SECONDS = 3.0
WARM = ("flint", "z3", "sympy")  # slow to import, and start no threads

_GRACE_SECONDS = 1.0  # a claim keeps to its time by itself, and is killed only when it fails to
_RACE_AFTER_SECONDS = 1.0
_CLAIMS_PER_WORKER = 500

Task = Literal["decide", "prove", "refute", "repair"]
_LANES: tuple[Task, ...] = ("refute", "prove")  # the whole schedule already gives most of its time to proving
Progress = Callable[[int, int, list[str]], None]  # how many claims are decided, of how many, and which are running


@dataclass(frozen=True)
class Settings:
    timeout: float = TIMEOUT
    jobs: int | None = None
    memory: int = MEMORY
    cache: bool = True
    cluster: str | None = None
    repair: bool | None = False  # None: for each refuted claim but the errata that `expect` keeps on record

    def __post_init__(self) -> None:
        if not 0 < self.timeout < 10**7:
            raise InputError(f"the timeout is {self.timeout}", "Give a positive number of seconds, such as 10.")
        if self.jobs is not None and self.jobs < 1:
            raise InputError(f"the number of jobs is {self.jobs}", "Give 1 or more.")


def status_of(statuses: Sequence[int]) -> int:
    """The exit status of a run: unusable input outweighs a false claim, which outweighs an unknown one."""
    return max(statuses, key=(0, 3, 1, 2).index, default=0)


def pool_for(settings: Settings, ahead: int = 0) -> Pool:
    """With `ahead` workers that import the prover at once, while the caller reads the claims."""
    pool = open_pool(settings.jobs, settings.cluster, memory=settings.memory, warm=WARM, lifetime=_CLAIMS_PER_WORKER)
    pool.prepare(_WORK, ahead)
    return pool


def decide_all(
    claims: Sequence[Claim], settings: Settings, progress: Progress | None = None, pool: Pool | None = None
) -> Iterator[Result]:
    """The result of each claim, in order and as soon as it is known. A `pool` that is given is left open.

    After Ctrl-C the results that are finished still come, and then `KeyboardInterrupt`.
    """
    allow_deep_trees()
    with ExitStack() as stack:
        run = _Run(settings, pool)
        stack.callback(run.stop, close=pool is None)
        jobs = [run.add(claim) for claim in claims]
        given = 0
        try:
            for claim, job in zip(claims, jobs, strict=True):
                while not job.is_done:
                    run.step()
                    if progress:
                        progress(run.done, len(run.jobs), [other.claim.name for other in run.running])
                given += 1
                yield job.result_for(claim)
        except KeyboardInterrupt:
            stack.close()
            yield from (job.result_for(claim) for claim, job in [*zip(claims, jobs, strict=True)][given:] if job.result)
            raise


@dataclass(eq=False)
class _Job:
    claim: Claim
    cited: dict[str, "_Job"]
    key: str
    number: int
    citing: list["_Job"] = field(default_factory=list)
    tasks: set[Task] = field(default_factory=set)  # those that are running
    raced: int = 0  # how many lanes have been started
    started: float = 0.0
    result: Result | None = None
    is_done: bool = False

    def result_for(self, claim: Claim) -> Result:
        """The result, in terms of `claim`, which may be the same claim as read at another time or place."""
        assert self.result
        if claim is self.claim:
            return self.result
        lines = dict(zip(self.claim.lines, claim.lines, strict=True))
        goal, *steps = (replace(o, line=o.line and lines.get(o.line)) for o in _outcomes(self.result))
        return replace(self.result, claim=claim, outcome=goal, lines=tuple(steps))

    @property
    def cache_key(self) -> str:
        """A cited claim that was out of time in one run may be proved in the next, and then counts."""
        return digest(" ".join([self.key, *(job.result.verdict for job in self.cited.values() if job.result)]))


class _Run:
    def __init__(self, settings: Settings, pool: Pool | None) -> None:
        self.settings = settings
        self.pool = pool or pool_for(settings)
        self.cache = Cache() if settings.cache else None
        self.jobs: dict[object, _Job] = {}
        self.running: dict[_Job, None] = {}
        self.done = 0
        self._known: dict[Claim, _Job] = {}
        self._ready: list[tuple[int, _Job]] = []  # a heap: the earliest first, so that results can be given early

    def add(self, claim: Claim) -> _Job:
        if claim not in self._known:
            cited = {name: self.add(other) for name, other in claim.cited.items()}
            key = key_of(claim, {name: job.key for name, job in cited.items()})
            # An error points at a place, which the key leaves out.
            identity = claim if claim.error or claim.obligations else key
            if identity not in self.jobs:
                job = self.jobs[identity] = _Job(claim, cited, key, len(self.jobs))
                for other in dict.fromkeys(cited.values()):
                    other.citing.append(job)
                if not cited:
                    heapq.heappush(self._ready, (job.number, job))
            self._known[claim] = self.jobs[identity]
        return self._known[claim]

    def step(self) -> None:
        """Starts a claim if a worker is free for it; otherwise waits a moment for answers."""
        if self._ready and self.pool.idle > 0:
            self._start(heapq.heappop(self._ready)[1])
            return
        self._race()
        for (job, task), answer in self.pool.collect():
            if task in job.tasks:
                job.tasks.remove(task)
                self._receive(job, task, answer)

    def stop(self, close: bool) -> None:
        for job in list(self.running):
            self._cancel(job)
        if close:
            self.pool.close()

    def _start(self, job: _Job) -> None:
        claim = job.claim
        if claim.error:
            self._decided(job, Result(claim, Outcome(None, "error"), error=claim.error), is_new=False)
        elif job.result:
            self._submit(job, "repair", (job.result,), min(REPAIR_SECONDS, self.settings.timeout))
        elif self.cache and (stored := self.cache.get(job.cache_key, claim, self.settings.timeout)):
            self._decided(job, *stored, is_new=False)
        else:
            job.started = time.monotonic()
            self._ask(job, "decide", self.settings.timeout)

    def _ask(self, job: _Job, task: Task, seconds: float) -> None:
        cited = {name: other.result_for(job.claim.cited[name]) for name, other in job.cited.items()}
        self._submit(job, task, (job.claim, cited), seconds)

    def _submit(self, job: _Job, task: Task, arguments: tuple[Any, ...], seconds: float) -> None:
        job.tasks.add(task)
        self.running[job] = None
        self.pool.submit((job, task), _WORK, (task, seconds, *arguments), 1.1 * seconds + _GRACE_SECONDS)

    def _race(self) -> None:
        """Gives idle cores one half each of the work on a claim that is proving hard. A cluster's cores are shared."""
        for job in list(self.running) if self.pool.idle > 0 and not self.settings.cluster else ():
            spent = time.monotonic() - job.started
            is_hard = "decide" in job.tasks and _RACE_AFTER_SECONDS < spent < self.settings.timeout - _GRACE_SECONDS
            if is_hard and job.raced < len(_LANES) and self.pool.idle > 0:
                job.raced += 1
                self._ask(job, _LANES[job.raced - 1], self.settings.timeout - spent)

    def _receive(self, job: _Job, task: Task, answer: Any) -> None:
        if task == "repair":
            assert job.result
            repair = None if isinstance(answer, Failure) else answer
            self._decided(job, replace(job.result, repair=repair), is_repaired=True)
        elif task == "decide":
            self._decided(job, _result(job.claim, answer))
        elif not isinstance(answer, Failure):
            result = replace(_result(job.claim, answer), seconds=time.monotonic() - job.started)
            if all(outcome.verdict != "unknown" for outcome in _outcomes(result)):  # else the other half is needed
                self._decided(job, result)

    def _cancel(self, job: _Job) -> None:
        while job.tasks:
            self.pool.cancel((job, job.tasks.pop()))
        self.running.pop(job, None)

    def _decided(self, job: _Job, result: Result, is_repaired: bool = False, is_new: bool = True) -> None:
        self._cancel(job)
        is_first, job.result = job.result is None, result
        if self.cache and is_new:
            self.cache.put(job.cache_key, result, self.settings.timeout, is_repaired)
        repairs = bool(result.status) if self.settings.repair is None else self.settings.repair
        if repairs and not is_repaired and any(o.verdict == "refuted" for o in _outcomes(result)):
            heapq.heappush(self._ready, (job.number, job))
        else:
            job.result, job.is_done = result if repairs else replace(result, repair=None), True
            self.done += 1
        for other in job.citing if is_first else ():
            if all(cited.result for cited in other.cited.values()):
                heapq.heappush(self._ready, (other.number, other))


def _outcomes(result: Result) -> tuple[Outcome, ...]:
    return (result.outcome, *result.lines)


def _result(claim: Claim, answer: Any) -> Result:
    if not isinstance(answer, Failure):
        return Result(claim, **answer)
    if answer.error:
        return Result(claim, Outcome(None, "error"), (), answer.seconds, answer.error.at(claim.place))
    fault = answer.message if answer.kind in ("crash", "error") else ""
    return Result(
        claim, Outcome(None, "unknown", notes=() if fault else (answer.message,)), (), answer.seconds, None, fault
    )


class _Work:
    """What a worker runs. Unpickling it imports the prover, so that no claim's time is spent on that."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _loaded_work, ()

    def __call__(self, item: tuple[Any, ...]) -> object:
        task, seconds, *arguments = item
        if task == "repair":
            from formal.prover.repairs import repair

            return repair(arguments[0], seconds)
        from formal.prover.decide import decide

        (claim, cited), started = arguments, time.perf_counter()
        result = decide(claim, seconds, cited) if task == "decide" else decide(claim, seconds, cited, lane=task)
        # The parent has the claim already.
        return {name: value for name, value in vars(result).items() if name != "claim"} | {
            "seconds": time.perf_counter() - started
        }


def _loaded_work() -> _Work:
    import_module("formal.prover.decide")
    return _Work()


_WORK = _Work()
