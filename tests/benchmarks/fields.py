"""Solve and spectrum of 1,000 real sentences at order 3, beside JAX, SciPy and the paper's listing.

    python tests/benchmarks/fields.py SENTENCES.txt

The file has one sentence a line. The first 12 words of 1,000 long ones are encoded, and projected onto 32 principal
components; variances and coefficients are random. Everyone solves to a gradient norm of 1e-8 in float64, and must
agree with formal. Figures are CPU time on one core, the best of several runs; JAX's compilation is left out.
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", JAX_ENABLE_X64="1", JAX_PLATFORMS="cpu")
if hasattr(os, "sched_setaffinity"):  # XLA starts a thread for each core that it may use
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})

import sys
import time
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from scipy.optimize import minimize

from formal.fields.certificates import certify
from formal.fields.encoders import Encoder, spread
from formal.fields.energy import sentence_energy
from formal.fields.gaussians import Fields
from formal.fields.solver import solve
from formal.fields.spectrum import log_spectrum

COUNT, WORDS, N, TOLERANCE = 1000, 12, 32, 1e-8


def timed(function, repeats=7):
    best = np.inf
    for _ in range(repeats):
        start = time.process_time()
        result = function()
        best = min(best, time.process_time() - start)
    return best, result


def word_vectors(path):
    texts = [line for line in dict.fromkeys(path.read_text().splitlines()) if len(line.split()) >= WORDS][:COUNT]
    z = np.array([sentence.vectors[:WORDS] for sentence in Encoder(threads=1).encode(texts)], dtype=float)
    words = z.reshape(-1, z.shape[-1])
    return np.ascontiguousarray((z - words.mean(0)) @ np.linalg.eigh(np.cov(words.T))[1][:, -N:])


def problem(centres, hard):
    """The default scale, or a quarter of the variance with amplitudes of 1, which has several minima."""
    random, r2 = np.random.default_rng(0), spread(centres)
    variances = r2 * (0.25 if hard else 1) * random.uniform(0.5, 1.5, centres.shape)
    coefficients = random.normal(size=(len(centres), 298))
    coefficients[:, :WORDS] = 1
    amplitudes = np.full(centres.shape[:2], 1 if hard else 1 / WORDS)
    return sentence_energy(Fields(np.log(amplitudes), centres, 1 / variances), 3, coefficients, 0.1 / r2)


def parts(xp, energy):
    """The energy and the spectrum of one sentence, with the same polynomial form and incidence matrix as formal's."""
    incidence, beta, spans = xp.asarray(energy.complex.incidence), energy.beta, energy.complex.spans

    def at(x, a, c, P, coefficients):
        pulls = P * (x - c)
        terms = coefficients * xp.exp((a - (pulls * (x - c)).sum(1) / 2) @ incidence)
        weights = incidence @ terms
        return beta / 2 * x @ x - terms.sum(), beta * x + weights @ pulls, weights

    def spectrum(a, c, P, coefficients):
        c = c - c.mean(0)
        total, pull = P.T @ incidence, (P * c).T @ incidence
        tension = (P * c * c).sum(1) @ incidence - (pull * pull / total).sum(0)
        log_det = xp.log(total.prod(0))  # no underflow at this size, so no scaling is charged to the peers
        squares = 2 * (xp.log(abs(coefficients)) + a @ incidence) - tension + (N * np.log(np.pi) - log_det) / 2
        return xp.stack([squares[s].max() + xp.log(xp.exp(squares[s] - squares[s].max()).sum()) for s in spans]) / 2

    return at, spectrum


def jax_lbfgs(energy):
    """The algorithm of formal's solver, without its test for a minimum."""
    at, _ = parts(jnp, energy)

    def one(a, c, P, coefficients, _step):
        def body(state):
            x, value, g, w, S, Y, rho, stride, count = state
            q, alphas = -g, []
            for i in (2, 1, 0):
                alphas.append(rho[i] * S[i] @ q)
                q -= alphas[-1] * Y[i]
            q /= energy.beta + jnp.maximum(w, 0) @ P
            for i in (0, 1, 2):
                q += (alphas[2 - i] - rho[i] * Y[i] @ q) * S[i]
            stride = jnp.minimum(stride, (P @ q**2).max() ** -0.5)
            s = stride * q
            value2, g2, w2 = at(x + s, a, c, P, coefficients)
            bend = s @ (g2 - g)
            good = value2 <= value + 1e-4 * g @ s + 1e-13 * abs(value)
            new = [jnp.where(good, *pair) for pair in zip((x + s, value2, g2, w2), (x, value, g, w), strict=True)]
            memory = [(*S[1:], s), (*Y[1:], g2 - g), (*rho[1:], jnp.where(good & (bend > 0), 1 / bend, 0))]
            return *new, *memory, jnp.where(good, jnp.where(bend > 0, 1, 2 * stride), stride / 4), count + 1

        x, empty = c.mean(0), (jnp.zeros(N),) * 3
        state = (x, *at(x, a, c, P, coefficients), empty, empty, (0.0,) * 3, 1.0, 0)
        return jax.lax.while_loop(lambda s: (s[2] @ s[2] > TOLERANCE**2) & (s[-1] < 2000), body, state)[0]

    return one


def jax_fixed(energy):
    at, _ = parts(jnp, energy)

    def one(a, c, P, coefficients, step):
        def body(state):
            x = state[0] - step * state[1]
            return x, at(x, a, c, P, coefficients)[1], state[2] + 1

        state = (c.mean(0), at(c.mean(0), a, c, P, coefficients)[1], 0)
        return jax.lax.while_loop(lambda s: (s[1] @ s[1] > TOLERANCE**2) & (s[2] < 2000), body, state)[0]

    return one


def run_jax(energy, solver, steps, chunks):
    """The solver and the spectrum are timed apart, each at its best chunk size."""
    arrays = [jnp.asarray(part) for part in (*energy.fields, energy.coefficients, steps)]

    def best(function):
        runs = []
        for chunk in chunks:
            mapped = (
                jax.vmap(function)
                if chunk is None
                else lambda *a, k=chunk: jax.lax.map(lambda b: function(*b), a, batch_size=k)
            )
            compiled = jax.jit(mapped).lower(*arrays).compile()
            runs.append(timed(lambda compiled=compiled: np.asarray(compiled(*arrays)), 5))
        return min(runs, key=lambda run: run[0])

    spectrum = parts(jnp, energy)[1]
    (solving, states), (measuring, spectra) = best(solver(energy)), best(lambda *a: spectrum(*a[:4]))
    return solving + measuring, states, spectra


def run_scipy(energy, count):
    at, spectrum = parts(np, energy)
    options = {"gtol": TOLERANCE / N**0.5, "ftol": 0}

    def one(*data):
        found = minimize(lambda x: at(x, *data)[:2], data[1].mean(0), jac=True, method="L-BFGS-B", options=options)
        return found.x, spectrum(*data)

    seconds, rows = timed(
        lambda: [one(*(p[i] for p in (*energy.fields, energy.coefficients))) for i in range(count)], 3
    )
    return seconds * energy.batch / count, *map(np.array, zip(*rows, strict=True))


def run_listing(energy, steps, count):
    """As Listing 1 and A.4 have it: a loop over subsets with dense matrices, then fixed steps over their Gaussians."""

    def one(a, c, P, coefficients, step):
        P, gaussians, squares = [np.diag(p) for p in P], [], np.zeros(3)
        for subset, coefficient in zip(energy.complex.subsets(), coefficients, strict=True):
            total = sum(P[i] for i in subset)
            focus = np.linalg.inv(total) @ sum(P[i] @ c[i] for i in subset)
            tension = sum(c[i] @ P[i] @ c[i] for i in subset) - focus @ total @ focus
            peak = coefficient * np.exp(sum(a[i] for i in subset) - tension / 2)
            gaussians.append((peak, focus, total))
            squares[len(subset) - 1] += peak**2 * np.pi ** (N / 2) / np.sqrt(np.linalg.det(total))
        x = c.mean(0)
        for _ in range(2000):
            g = energy.beta * x
            for peak, focus, total in gaussians:
                pull = total @ (x - focus)
                g = g + peak * np.exp(-(x - focus) @ pull / 2) * pull
            if g @ g <= TOLERANCE**2:
                break
            x = x - step * g
        return x, np.log(squares) / 2

    data = (*energy.fields, energy.coefficients, steps)
    seconds, rows = timed(lambda: [one(*(part[i] for part in data)) for i in range(count)], 1)
    return seconds * energy.batch / count, *map(np.array, zip(*rows, strict=True))


def compare(energy, hard):
    def ours():
        return timed(lambda: solve(energy, tolerance=TOLERANCE)), timed(lambda: log_spectrum(energy))

    (solving, found), (measuring, spectra) = ours()
    assert (found.statuses == "converged").all() and found.gradient_norms.max() <= TOLERANCE
    # The peers get the fixed step that is best at each sentence's own minimum, which no user could know.
    curvatures = np.linalg.eigvalsh(energy.hessian(energy.at(found.states)))
    steps = 1 / certify(energy).lipschitz if hard else 2 / (curvatures[:, 0] + curvatures[:, -1])
    peers = {
        "JAX jit+vmap, L-BFGS": run_jax(energy, jax_lbfgs, steps, [None]),
        "JAX, L-BFGS, tuned chunks": run_jax(energy, jax_lbfgs, steps, [1, 4, 10, 50, 250]),
        "SciPy L-BFGS-B (from 200)": run_scipy(energy, 200),
    }
    if not hard:
        peers["JAX jit+vmap, fixed step"] = run_jax(energy, jax_fixed, steps, [None])
        peers["JAX, fixed step, tuned chunks"] = run_jax(energy, jax_fixed, steps, [1, 4, 10, 50, 250])
        peers["the paper's listing (from 20)"] = run_listing(energy, steps, 20)
    again = ours()
    solving, measuring = min(solving, again[0][0]), min(measuring, again[1][0])
    print(f"\n{'hard' if hard else 'default'}: formal {1e3 * solving:.1f} + {1e3 * measuring:.1f} ms")
    for name, (seconds, states, theirs) in peers.items():
        np.testing.assert_allclose(theirs, spectra[: len(theirs)], atol=1e-8)
        same = (np.abs(states - found.states[: len(states)]).max(axis=1) < 1e-4).mean()
        print(
            f"{name:32}{1e3 * seconds:9.1f} ms {seconds / (solving + measuring):7.2f}×   same minimum {same:.1%}",
            flush=True,
        )


if __name__ == "__main__":
    vectors = word_vectors(Path(sys.argv[1]))
    for hard in (False, True):
        compare(problem(vectors, hard), hard)
