import subprocess
import sys

HALF_BUILT = """
from formal.runtime.clock import within

class Handle:
    def __init__(self):
        while True:
            pass

    def __del__(self):
        self.pointer

assert within(0.01, Handle) is None
"""


def test_a_constructor_that_is_stopped_leaves_no_traceback():
    done = subprocess.run([sys.executable, "-c", HALF_BUILT], capture_output=True, text=True, check=True)
    assert not done.stderr
