import os
import signal
import subprocess
import sys
import time
from importlib import import_module
from itertools import count, islice

import psutil
import pytest

from formal.runtime import workers
from formal.runtime.errors import InputError

CHORES = """
import os, re, subprocess, sys, time
from formal.runtime.errors import InputError

def chore(item):
    if item == "crash":
        os._exit(7)
    if item == "stuck in C":
        re.match("(a*)*b", "a" * 200)
    if item == "memory":
        held = b"x" * (400 * 2**20)
        time.sleep(60)
    if item == "bad input":
        raise InputError("cause", "remedy")
    if item == "exit":
        sys.exit(3)
    if item == "noise":
        print("noise", flush=True)
        os.write(1, b"more noise")
    if item == "family":
        subprocess.run([sys.executable, "-c", "import time; time.sleep(60)"])
    if isinstance(item, float):
        time.sleep(item)
    return item

def pid(_):
    return os.getpid()
"""
posix = pytest.mark.skipif(os.name != "posix", reason="sends signals")


@pytest.fixture
def chores(tmp_path, monkeypatch):
    (tmp_path / "chores.py").write_text(CHORES)
    monkeypatch.syspath_prepend(tmp_path)
    yield import_module("chores")
    del sys.modules["chores"]


def script(folder, body, fork=True):
    """A process of its own has one thread, so there workers can be forked. It has no `__main__` guard."""
    start = "from formal.runtime import workers, processes\nimport chores\n"
    (folder / "script.py").write_text(start + "processes.can_fork = lambda: False\n" * (not fork) + body)
    command = [sys.executable, "-u", "script.py"]
    return subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True, start_new_session=True)


def descendants(process, number):
    deadline = time.monotonic() + 30
    while len(found := psutil.Process(process.pid).children(recursive=True)) < number:
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


def are_gone(processes):
    def lives(process):
        try:
            return process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    deadline = time.monotonic() + 10
    while any(map(lives, processes)) and time.monotonic() < deadline:
        time.sleep(0.02)
    return not any(map(lives, processes))


def test_answers_keep_their_order_and_size(chores):
    items = [0.2, "a", b"x" * 5_000_000, None, 0.0]
    assert list(workers.map(chores.chore, items, jobs=2)) == items


def test_endless_items_are_streamed_through_one_worker(chores):
    answers = workers.map(chores.pid, count(), jobs=1)
    (pid,) = set(islice(answers, 50))
    answers.close()
    assert pid != os.getpid() and not psutil.pid_exists(pid)


@pytest.mark.parametrize("fork", [True, False])
def test_each_failure_costs_one_item(chores, tmp_path, fork):
    body = """
items = ["crash", 1, "stuck in C", 2, "exit", "noise", "bad input", 3]
answers = [*workers.map(chores.chore, items, jobs=1, seconds=1)]
answers += workers.map(chores.chore, ["memory", 4], jobs=1, memory=200 * 2**20)
print(*(getattr(answer, "kind", answer) for answer in answers), answers[6].error.remedy)
"""
    output, _ = script(tmp_path, body, fork).communicate(timeout=60)
    assert output == "crash 1 time 2 error noise error 3 memory 4 remedy\n"


@posix
@pytest.mark.parametrize("fork", [True, False])
def test_ctrl_c_gives_what_is_finished_and_leaves_no_process(chores, tmp_path, fork):
    body = """
try:
    for answer in workers.map(chores.chore, ["stuck in C", "done", "family", "never"], jobs=2):
        print(getattr(answer, "kind", answer))
except KeyboardInterrupt:
    print("stopped")
"""
    process = script(tmp_path, body, fork)
    family = descendants(process, 3)
    process.send_signal(signal.SIGINT)
    assert process.communicate(timeout=30)[0].split() == ["interrupted", "done", "stopped"]
    assert are_gone(family)


@posix
def test_workers_end_when_their_parent_is_killed(chores, tmp_path):
    process = script(tmp_path, "list(workers.map(chores.chore, [60.0, 60.0], jobs=2))")
    family = descendants(process, 2)
    process.kill()
    process.communicate()
    assert are_gone(family)


def test_a_worker_that_died_while_idle_costs_nothing(chores):
    pool = workers.LocalPool(1)

    def pid():
        pool.submit("key", chores.pid, None, 30)
        while not (ended := pool.collect()):
            pass
        return ended[0][1]

    first = psutil.Process(pid())
    first.kill()
    assert are_gone([first])
    time.sleep(0.1)
    assert pid() not in (first.pid, os.getpid()) and isinstance(pid(), int)
    pool.close()


def test_a_malformed_cluster_address_is_bad_input():
    pytest.importorskip("distributed")
    with pytest.raises(InputError, match="no Dask scheduler"):
        list(workers.map(abs, [1], cluster="nonsense://127.0.0.1:1"))
