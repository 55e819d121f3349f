import numpy as np
import pytest
from numpy.testing import assert_allclose

from formal import InputError
from formal.fields.certificates import certify, descend, perturbation, unroll
from formal.fields.energy import sentence_energy
from formal.fields.gaussians import gaussian_fields, stack
from formal.fields.readings import diagnose, gibbs, readings
from formal.fields.solver import solve

TWO_WELLS = sentence_energy(gaussian_fields([[2], [-2]]), 1, beta=0.1)


def signed(fields, seed, beta=0.1):
    count = len(sentence_energy(fields).complex)
    return sentence_energy(fields, 3, 2 * np.random.default_rng(seed).normal(size=count), beta)


def test_derivatives_against_differences(random_fields):
    energy, x, h = signed(random_fields(0), 0), np.array([[0.1, -0.2, 0.3]]), 1e-5 * np.eye(3)
    point, above, below = energy.at(x), energy.at(x + h), energy.at(x - h)
    assert_allclose(point.gradient[0], (above.value - below.value) / 2e-5, atol=1e-8)
    assert_allclose(energy.hessian(point)[0], (above.gradient - below.gradient) / 2e-5, atol=1e-8)


@pytest.mark.parametrize("method", [solve, descend])
def test_two_wells_give_a_minimum_and_not_the_maximum_between_them(method):
    found = method(TWO_WELLS)
    assert (round(abs(found.states[0, 0]), 3), round(found.energies[0], 3)) == (1.813, -0.819)
    assert found.statuses[0] == "converged"


@pytest.mark.parametrize("n", [2, 384])
def test_a_saddle_is_left(n):
    found = solve(sentence_energy(gaussian_fields(2 * np.outer([1, -1], np.ones(n)) / n**0.5), 1))
    assert np.linalg.norm(found.states) == pytest.approx(1.81281, abs=1e-5)


def test_a_hill_is_left_for_its_ring_of_minima():
    found = solve(sentence_energy(gaussian_fields([[0, 0]]), 1, -1))
    assert np.linalg.norm(found.states) == pytest.approx(np.sqrt(2 * np.log(10)))


@pytest.mark.parametrize(("spread", "beta"), [(0.3, 0.01), (1, 0.1), (2, 0.001), (5, 1)])
def test_every_result_is_a_local_minimum(random_fields, spread, beta):
    fields = stack([random_fields(seed, 5, 3, spread).take(None) for seed in range(100)])
    energy = sentence_energy(fields, 3, 2 * np.random.default_rng(1).normal(size=(100, 25)), beta)
    found = solve(energy)
    point = energy.at(found.states)
    assert (found.statuses != "unconverged").all()
    assert (np.linalg.eigvalsh(energy.hessian(point))[:, 0] > 0).all()
    assert np.abs(point.gradient).max() < 1e-6
    assert (point.value <= energy.at(energy.pooled()).value + 1e-12).all()
    assert_allclose(solve(energy.take([7])).states[0], found.states[7], atol=1e-5)


@pytest.mark.parametrize(("length", "height"), [(1e-5, 1), (1e5, 1), (1, 1e-12), (1e3, 1e8)])
def test_units_do_not_matter(length, height):
    energy = sentence_energy(
        gaussian_fields([[2 * length], [-2 * length]], length**2, height), 1, 1, 0.1 * height / length**2
    )
    found = solve(energy)
    assert (found.statuses[0], round(abs(found.states[0, 0]) / length, 5)) == ("converged", 1.81281)


def test_widths_of_very_different_size():
    fields = gaussian_fields([[1, 0], [1, 2], [0.5, 1]], [[1e-10, 1], [1, 1], [1e4, 1e-3]])
    assert all(reading.status == "converged" for reading in readings(sentence_energy(fields)))
    assert solve(sentence_energy(fields), fields.centres).statuses.tolist() == ["converged"] * 3


def test_statuses():
    far = gaussian_fields(np.eye(3) + 1e6)
    collapsed = solve(sentence_energy(far))
    assert collapsed.statuses[0] == "collapsed"
    assert np.abs(collapsed.states).max() < 1e-6
    assert solve(sentence_energy(far, beta=1e-12)).statuses[0] == "converged"
    assert solve(sentence_energy(gaussian_fields([[0, 0]]))).statuses[0] == "converged"
    assert solve(TWO_WELLS, [0.3], max_evaluations=2).statuses[0] == "unconverged"
    assert descend(TWO_WELLS, [0.3], max_steps=2).statuses[0] == "unconverged"
    wide = gaussian_fields(np.random.default_rng(2).normal(size=(5, 1024)))
    assert solve(sentence_energy(wide, beta=1)).statuses[0] == "collapsed"


def test_certified_bounds_hold_everywhere_and_are_tight_for_one_field(random_fields):
    for seed in range(5):
        energy, x = signed(random_fields(seed), seed), 1.5 * np.random.default_rng(seed).normal(size=(400, 3))
        certificate, point = certify(energy), energy.at(x)
        curvatures = np.linalg.eigvalsh(energy.hessian(point))
        assert certificate.convexity <= curvatures.min()
        assert np.abs(curvatures).max() <= certificate.lipschitz
        step = 1 / certificate.lipschitz
        assert (energy.at(x - step * point.gradient).value <= point.value - step / 2 * (point.gradient**2).sum(1)).all()
    one = sentence_energy(gaussian_fields([[0]]))
    assert_allclose(
        one.hessian(one.at(np.array([[3**0.5], [0]]))).ravel(), [*certify(one).convexity, *certify(one).lipschitz]
    )
    with pytest.raises(InputError, match="not known to descend"):
        descend(one, step=2)


def test_the_schemes_agree(random_fields):
    energy = sentence_energy(random_fields(3, spread=0.4))
    assert_allclose(descend(energy).states, solve(energy).states, atol=1e-7)
    assert_allclose(unroll(energy, 300), solve(energy).states, atol=1e-7)


@pytest.mark.parametrize("part", ["log_amplitudes", "centres", "precisions"])
def test_perturbation(random_fields, part):
    fields, x = random_fields(4), np.random.default_rng(4).normal(size=(500, 3))
    one, other = signed(fields, 4, 200), signed(fields._replace(**{part: getattr(fields, part) * 1.001}), 4, 200)
    bound = perturbation(one, other)
    assert np.linalg.norm(one.at(x).gradient - other.at(x).gradient, axis=1).max() <= bound.epsilon
    assert np.linalg.norm(solve(one).states - solve(other).states) <= bound.distance < 0.01
    assert perturbation(one, other._replace(beta=31)).distance == perturbation(TWO_WELLS, TWO_WELLS).distance == np.inf


def test_readings_with_gaps_and_basins():
    lower, upper = readings(sentence_energy(gaussian_fields([[2], [-2]], 1, [1, 0.8]), 1))
    assert lower.state[0] > 0 > upper.state[0]
    assert (lower.gap, upper.gap) == (0, pytest.approx(0.196, abs=0.002))
    assert lower.basin + upper.basin == pytest.approx(1)
    assert 0.4 < upper.basin < 0.6
    found = diagnose(TWO_WELLS)
    assert found.gap == pytest.approx(0, abs=1e-12)
    assert 0.3 < found.sensitivity < 0.7
    assert found.flatness > 0 > found.convexity
    assert found.gradient_norms[-1] < 1e-7


@pytest.mark.parametrize("temperature", [1e-3, 0.1, 5])
def test_gibbs_against_quadrature(temperature):
    x = np.linspace(-60, 60, 60_001)
    heights = TWO_WELLS.at(x[:, None]).value / temperature
    weights = np.exp(heights.min() - heights)
    log_partition = np.log(weights.sum() * 0.002) - heights.min()
    found = gibbs(TWO_WELLS, temperature)
    assert found.reliable
    assert found.log_partition == pytest.approx(log_partition, abs=0.05)
    assert found.entropy == pytest.approx(
        log_partition + weights @ heights / weights.sum(), abs=4 * found.standard_error
    )
    assert found.standard_error < 0.05


def test_gibbs_in_many_dimensions_against_a_radial_integral():
    from scipy.special import gammaln, logsumexp

    n, temperature, r = 384, 2e-4, np.linspace(1e-3, 2, 20_000)
    heights = (0.05 * r**2 - np.exp(-(r**2) / 2)) / temperature
    logs = np.log(2 * (r[1] - r[0])) + n / 2 * np.log(np.pi) - gammaln(n / 2) + (n - 1) * np.log(r) - heights
    entropy = logsumexp(logs) + np.exp(logs - logsumexp(logs)) @ heights
    found = gibbs(sentence_energy(gaussian_fields(np.zeros((1, n)))), temperature)
    assert found.reliable
    assert found.entropy == pytest.approx(entropy, abs=4 * found.standard_error)


def test_at_low_temperature_the_mass_gathers_at_the_global_minimum():
    found = gibbs(sentence_energy(gaussian_fields([[2], [-2]], 1, [1, 0.8]), 1), 0.005)
    assert found.weights[np.abs(found.samples[:, 0] - 1.81) < 0.3].sum() > 0.999
