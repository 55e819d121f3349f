"""The order of work, with a pool that answers as each test says."""

import pytest

from formal.kernel.result import Outcome
from formal.language.reader import read_path, read_text
from formal.prover import batch
from formal.prover.batch import Settings, decide_all, status_of
from formal.runtime.workers import Failure

CITING = """
claim top:
  show 3 = 3 using left, right
claim left:
  show 1 = 1 using base
claim right:
  show 2 = 2 using base
claim base:
  show 0 = 0
claim apart:
  show 4 = 4
"""


class Scripted:
    """`answer(name, task)` gives a verdict, a failure, or None to go on running."""

    def __init__(self, answer=lambda name, task: "proved", jobs=2):
        self.answer, self.jobs, self.running, self.log, self.cancelled = answer, jobs, {}, [], []

    @property
    def idle(self):
        return self.jobs - len(self.running)

    def submit(self, key, function, item, seconds):
        task, _, claim, cited = item
        self.running[key] = (claim.name, task)
        self.log.append((claim.name, task, {name: result.verdict for name, result in cited.items()}))

    def collect(self):
        for key, work in self.running.items():
            if answer := self.answer(*work):
                del self.running[key]
                return [(key, {"outcome": Outcome(None, answer)} if isinstance(answer, str) else answer)]
        return []

    def cancel(self, key):
        self.cancelled.append(self.running.pop(key))


def run(claims, pool):
    return [(it.name, it.verdict) for it in decide_all(claims, Settings(cache=False), pool=pool)]


def test_cited_claims_are_decided_first_and_once_even_if_not_asked_for():
    pool = Scripted(lambda name, task: "refuted" if name == "left" else "proved")
    assert run(read_text(CITING)[:1], pool) == [("top", "proved")]
    assert [(name, cited) for name, _, cited in pool.log] == [
        ("base", {}),
        ("left", {"base": "proved"}),
        ("right", {"base": "proved"}),
        ("top", {"left": "refuted", "right": "proved"}),
    ]


def test_a_claim_that_two_files_use_is_decided_once(tmp_path):
    (tmp_path / "base.claims").write_text("claim base:\n  show 0 = 0\n")
    for name in "ab":
        (tmp_path / f"{name}.claims").write_text(f'use "base.claims"\nclaim {name}:\n  show 1 = 1 using base\n')
    pool = Scripted()
    results = run([claim for path in sorted(tmp_path.iterdir()) for claim in read_path(path)], pool)
    assert [name for name, _ in results] == ["a", "b", "base"]
    assert sorted(name for name, *_ in pool.log) == ["a", "b", "base"]


def test_a_long_chain_of_citations():
    text = "claim c0:\n  show 0 = 0\n" + "".join(f"claim c{k + 1}:\n  show 0 = 0 using c{k}\n" for k in range(1500))
    assert run(read_text(text)[-1:], Scripted()) == [("c1500", "proved")]


@pytest.mark.parametrize(("kind", "is_our_fault"), [("time", False), ("memory", False), ("crash", True)])
def test_a_lost_worker_leaves_one_claim_unknown(kind, is_our_fault):
    pool = Scripted(lambda name, task: Failure(kind, "why") if name == "base" else "proved")
    results = list(decide_all(read_text(CITING), Settings(cache=False), pool=pool))
    assert [it.verdict for it in results] == ["proved"] * 3 + ["unknown", "proved"]
    assert (results[3].fault, results[3].outcome.notes) == (("why", ()) if is_our_fault else ("", ("why",)))


def test_idle_cores_race_and_only_a_verdict_wins(monkeypatch):
    monkeypatch.setattr(batch, "_RACE_AFTER_SECONDS", 0)
    pool = Scripted(lambda name, task: {"refute": "unknown", "prove": "proved"}.get(task))
    assert run(read_text(CITING)[-1:], pool) == [("apart", "proved")]
    assert [task for _, task, _ in pool.log] == ["decide", "refute", "prove"]
    assert pool.cancelled == [("apart", "decide")]


def test_ctrl_c_gives_the_results_behind_an_unfinished_one():
    def answer(name, task):
        if pool.log[-1][0] == "apart" and len(pool.running) == 1:
            raise KeyboardInterrupt
        return None if name == "base" else "proved"

    pool, names = Scripted(answer), []
    with pytest.raises(KeyboardInterrupt):
        names.extend(it.name for it in decide_all(read_text(CITING), Settings(cache=False), pool=pool))
    assert names == ["apart"] and not pool.running


def test_exit_status():
    assert [status_of(it) for it in ([], [0, 3], [3, 1, 0], [1, 2, 3])] == [0, 3, 1, 2]
