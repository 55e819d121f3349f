"""CPU time of inference at several sizes, from Python and from the command line, on one core.

python tests/benchmarks/fields_workloads.py SENTENCES.txt
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import formal
from formal.fields.encoders import Encoder, spread
from formal.fields.energy import sentence_energy
from formal.fields.gaussians import Fields
from formal.fields.solver import solve
from formal.fields.spectrum import log_spectrum


def report(name, function, count=1, repeats=3):
    seconds = []
    for _ in range(repeats):
        start = time.process_time() + sum(os.times()[2:4])
        function()
        seconds.append(time.process_time() + sum(os.times()[2:4]) - start)
    print(f"{name:58}{1e3 * min(seconds) / count:10.3f} ms a sentence", flush=True)


def numerics(z, kind):
    random, (count, m, n), r2 = np.random.default_rng(0), z.shape, spread(z)
    precisions = random.uniform(0.7, 1.4, (count, m, 1 if kind == "isotropic" else n)) / r2
    if kind == "full":
        v = random.normal(size=(count, m, n, 1)) / np.sqrt(n * r2)
        precisions = precisions[..., None] * np.eye(n) + v @ v.mT
    energy = sentence_energy(Fields(np.full((count, m), -np.log(m)), z, precisions), 3, 1, 0.1 / r2)
    assert (solve(energy).statuses == "converged").all()
    report(
        f"solve + spectrum: {count} × {m} words, n = {n}, {kind}", lambda: (solve(energy), log_spectrum(energy)), count
    )


def command(*arguments):
    subprocess.run([sys.executable, "-m", "formal", "infer", *map(str, arguments)], check=True, capture_output=True)


if __name__ == "__main__":
    texts = [line for line in dict.fromkeys(Path(sys.argv[1]).read_text().splitlines()) if len(line.split()) >= 12][
        :500
    ]
    long = " ".join(" ".join(texts[:9]).split()[:60])
    encoder = Encoder(threads=1)
    z = np.array([sentence.vectors[:12] for sentence in encoder.encode(texts)], dtype=float)
    z60 = np.array([encoder.encode([long])[0].vectors[:60]], dtype=float)
    for vectors, kinds in [
        (z, ["isotropic", "diagonal"]),
        (z[:1], ["isotropic", "diagonal", "full"]),
        (z[:100, :, :32].copy(), ["full"]),
        (z60, ["isotropic", "diagonal"]),
    ]:
        for kind in kinds:
            numerics(vectors, kind)
    report("the encoder alone, 500 sentences", lambda: encoder.encode(texts), len(texts), 1)
    report("formal.infer, 500 sentences", lambda: formal.infer(texts, model=encoder), len(texts), 1)
    report("formal.infer, one sentence", lambda: formal.infer(texts[0], model=encoder))
    report("formal.infer, 60 words", lambda: formal.infer(long, model=encoder))
    report("command, the summer day", lambda: command("helios thalassa zesti"))
    report("command, one sentence", lambda: command(texts[0]))
    report("command, 60 words", lambda: command(long))
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "sentences.txt")).write_text("\n".join(texts))
        report("command, --input of 500 sentences", lambda: command("--input", path), len(texts), 1)
        report("command, the same with --json", lambda: command("--input", path, "--json"), len(texts), 1)
