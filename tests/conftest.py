import gc
import subprocess
import sys

import pytest


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """No test reads or writes the user's own cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FORMAL_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(autouse=True)
def small_heap():
    """One sweep over all that earlier tests loaded, torch for one, would use up a method's budget of time."""
    gc.collect()
    gc.freeze()


@pytest.fixture
def formal_command(tmp_path):
    """Runs `formal` as a process of its own, in `tmp_path`."""

    def run(*arguments):
        command = [sys.executable, "-m", "formal", *map(str, arguments)]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="utf-8", timeout=120)
        assert "Traceback" not in done.stderr, done.stderr
        return done

    return run
