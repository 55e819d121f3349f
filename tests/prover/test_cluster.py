"""On a real scheduler, on the loopback interface, with two worker processes."""

import subprocess
import sys

import pytest

from formal.language.reader import read_text
from formal.prover.batch import Settings, decide_all
from formal.render.results_json import result_json

distributed = pytest.importorskip("distributed")

CLAIM = "claim c{0}:\n  show (x + {0})^2 >= {1} * x{2}\n"


def test_a_cluster_gives_the_local_results_although_a_worker_is_killed(tmp_path):
    text = "let x: real\n" + "".join(CLAIM.format(k, 4 * k + k % 3, " using c0" * (k % 7 == 1)) for k in range(60))
    claims = read_text(text)

    def comparable(results):
        return [{key: value for key, value in result_json(it).items() if key != "seconds"} for it in results]

    local = comparable(decide_all(claims, Settings(jobs=1, cache=False)))
    assert {result["verdict"] for result in local} == {"proved", "refuted"}
    options = {
        "n_workers": 0,
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "scheduler_kwargs": {"dashboard": False},
    }
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster) as client:
        command = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address, "--nthreads", "1"]
        command += ["--no-nanny", "--no-dashboard", "--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0"]
        processes = [subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL) for _ in range(2)]
        try:
            client.wait_for_workers(2, timeout=120)
            results = []
            for result in decide_all(claims, Settings(cache=False, cluster=cluster.scheduler_address)):
                results.append(result)
                if len(results) == 10:
                    processes[0].kill()
            assert len(client.nthreads()) == 1
        finally:
            for process in processes:
                process.kill()
                process.wait()
    assert comparable(results) == local
