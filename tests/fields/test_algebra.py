from fractions import Fraction
from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose

from formal import InputError
from formal.fields import formulas
from formal.fields.complexes import Selection, closure, complete, top_k, windowed
from formal.fields.energy import sentence_energy
from formal.fields.gaussians import Fields, gaussian_fields, log_inner_products, log_overlaps, product
from formal.fields.lexicon import summer_day
from formal.fields.residuals import moebius, rerun_log_spectrum, residuals, zeta
from formal.fields.spectrum import NORMS, interaction_terms, log_norms, log_rho3, log_spectrum

GRID = np.linspace(-12, 12, 161)
PLANE = np.stack(np.meshgrid(GRID, GRID), axis=-1).reshape(-1, 2)
CELL = (GRID[1] - GRID[0]) ** 2


@pytest.mark.parametrize("shift", [0, 1e6])
@pytest.mark.parametrize("covariances", [1.0, np.ones((3, 3)), np.array([np.eye(3)] * 3)])
def test_summer_day(shift, covariances):
    fields = gaussian_fields(summer_day().centres + shift, covariances)
    triple = product(fields)
    assert (round(triple.tension, 6), round(triple.compatibility, 6)) == (0.293267, 0.863611)
    assert_allclose(triple.focus - shift, [0.9, 0.7, 233 / 300], atol=1e-9)
    tensions = interaction_terms(sentence_energy(fields)).tensions[0]
    assert_allclose(tensions, [0, 0, 0, 0.1375, 0.0357, 0.2667, 0.293267], atol=1e-6)


def test_formulas_as_printed():
    random = np.random.default_rng(0)
    x, a, c, roots = (
        random.normal(size=3),
        np.array([0.5, 2]),
        random.normal(size=(2, 3)),
        random.normal(size=(2, 3, 3)),
    )
    P = roots @ roots.mT + np.eye(3)
    focus = np.linalg.solve(P[0] + P[1], P[0] @ c[0] + P[1] @ c[1])
    T = c[0] @ P[0] @ c[0] + c[1] @ P[1] @ c[1] - focus @ (P[0] + P[1]) @ focus
    f, g = (a[i] * np.exp(-(x - c[i]) @ P[i] @ (x - c[i]) / 2) for i in (0, 1))
    u, v = (P[i] @ (x - c[i]) for i in (0, 1))
    for found, printed in [
        (formulas.focus(c, P), focus),
        (formulas.tension(c, P), T),
        (formulas.spectrum_tension(c, P), T),
        (formulas.compatibility(c, P), np.exp(-T / 2)),
        (formulas.field_product(x, a, c, P), f * g),
        (formulas.interaction_gradient(x, a[0], c[0], P[0]), -f * u),
        (formulas.interaction_gradient(x, a, c, P, 3), -3 * f * g * (u + v)),
        (formulas.energy(x, a, c, P, [1, 2, 3], 0.5), x @ x / 4 - f - 2 * g - 3 * f * g),
        (formulas.energy_gradient(x, a, c, P, [1, 2, 3], 0.5), x / 2 + f * u + 2 * g * v + 3 * f * g * (u + v)),
        (formulas.squared_l2_norm(-2, P[0]), 4 * np.pi**1.5 / np.linalg.det(P[0]) ** 0.5),
        (formulas.cross_integral(a, c, P), np.exp(-T / 2) * (2 * np.pi) ** 1.5 / np.linalg.det(P[0] + P[1]) ** 0.5),
    ]:
        assert_allclose(found, printed)


def test_a_product_is_one_gaussian(random_fields):
    fields, x = random_fields(0), np.random.default_rng(1).normal(size=(20, 3))
    one = product(fields)
    joined = Fields(one.log_peak[None], one.focus[None], one.precision[None])
    assert_allclose(joined.log_values(x)[:, 0], fields.log_values(x).sum(axis=1))


@pytest.mark.parametrize(("m", "n"), [(5, 3), (14, 40), (1, 2)])
def test_all_subsets_at_once_agree_with_each_product(random_fields, m, n):
    fields = random_fields(2, m, n)
    energy = sentence_energy(fields)
    terms = interaction_terms(energy)
    for index, subset in enumerate(energy.complex.subsets()):
        one = product(fields.take(list(subset)))
        P = one.precision if fields.full else one.precision * np.eye(n)
        expected = [one.log_peak, one.tension, np.linalg.slogdet(P)[1]]
        assert_allclose([part[0, index] for part in terms], expected, atol=1e-9)


@pytest.mark.parametrize("variance", [1e-3, 1.0, 1e3])
@pytest.mark.parametrize("n", [384, 1024])
@pytest.mark.parametrize("diagonal", [False, True])
def test_many_dimensions_stay_in_range(n, variance, diagonal):
    random = np.random.default_rng(3)
    centres = random.normal(size=(6, n))[[0, 0, 0, 1, 2, 3, 4, 5]] + 1e4
    energy = sentence_energy(gaussian_fields(centres, variance * np.exp(random.normal(size=(8, n) if diagonal else 8))))
    with np.errstate(over="raise", invalid="raise", divide="raise"):
        assert (interaction_terms(energy).tensions >= 0).all()
        for norm in NORMS:
            spectrum = log_spectrum(energy, norm)
            assert np.isfinite(spectrum).all()
            assert -np.inf < log_rho3(spectrum)[0] <= 0


def test_norms_and_overlaps_against_quadrature(random_fields):
    fields = random_fields(4, 3, 2)
    energy = sentence_energy(fields, 3, [1, 1, 1, -2, 0.5, 3, -1])
    terms, values = energy.at(PLANE).terms, np.exp(fields.log_values(PLANE))
    assert_allclose(np.exp(2 * log_norms(energy)[0]), (terms**2).sum(axis=0) * CELL)
    assert_allclose(np.exp(2 * log_norms(energy, "empirical", PLANE[None, ::40])[0]), (terms[::40] ** 2).mean(axis=0))
    assert_allclose(np.exp(log_norms(energy, "peak")[0]), np.abs(terms).max(axis=0), rtol=0.03)
    assert_allclose(np.exp(log_inner_products(fields)), values.T @ values * CELL)
    assert_allclose(np.exp(2 * log_spectrum(energy)[0, 1]), (terms[:, 3:6] ** 2).sum() * CELL)


def test_the_kernel_norm_has_the_reproducing_property(random_fields):
    fields, width, y = random_fields(5, 3, 2), 0.35, np.array([0.3, -0.2])
    kernel = np.broadcast_to(np.eye(2) if fields.full else 1, fields.precisions[:1].shape) / width**2
    both = Fields(*map(np.concatenate, zip(fields, (np.zeros(1), y[None], kernel), strict=True)))
    assert_allclose(log_inner_products(both, width)[3], [*fields.log_values(y), 0], atol=1e-12)
    triple = product(fields)
    alone = log_inner_products(Fields(*(part[None] for part in triple[:3])), width)[0, 0] / 2
    assert_allclose(log_norms(sentence_energy(fields), "kernel", width=width)[0, -1], alone)
    with pytest.raises(InputError, match="no finite norm"):
        log_spectrum(sentence_energy(fields), "kernel", width=5)


def test_overlap_sees_the_width_that_compatibility_ignores():
    fields = gaussian_fields([[0], [0]], [1, 1e-4])
    assert product(fields).compatibility == 1
    assert np.exp(log_overlaps(fields)[0, 1]) == pytest.approx(0.141, abs=1e-3)


def test_moebius_inversion():
    values = [0] + [Fraction(int(v), 7) for v in np.random.default_rng(6).integers(-50, 50, 15)]
    bits = {subset: sum(1 << i for i in subset) for subset in complete(4, 4).subsets()}
    found = residuals(lambda subset: values[bits[subset]], complete(4, 4))
    assert [found[subset] for subset in bits] == list(moebius(values)[list(bits.values())])
    assert list(zeta(moebius(values))) == values
    assert found[0, 1, 2] == values[7] - values[3] - values[5] - values[6] + values[1] + values[2] + values[4]
    with pytest.raises(InputError, match="one for each subset"):
        moebius([1, 2, 3])


@pytest.mark.parametrize("norm", ["l2", "kernel", "empirical"])
def test_without_context_a_rerun_finds_the_interaction_terms(random_fields, norm):
    fields = random_fields(7, 4, 30)
    rerun = rerun_log_spectrum(
        lambda A: sentence_energy(fields.take(list(A))), complete(4, 3), norm, fields.centres, 0.2
    )
    assert_allclose(rerun, log_spectrum(sentence_energy(fields), norm, width=0.2)[0])


def test_context_alone_makes_residuals_of_every_order():
    def gated(subset):
        return sentence_energy(gaussian_fields(np.zeros((len(subset), 1)), 1, len(subset) ** 2), 1)

    assert residuals(lambda A: -gated(A).at(np.zeros((1, 1))).value[0], [(0, 1), (0, 1, 2)]) == pytest.approx(
        {(0, 1): 6, (0, 1, 2): 6}
    )
    assert_allclose(np.exp(rerun_log_spectrum(gated, complete(3, 3))), np.array([3**0.5, 6 * 3**0.5, 6]) * np.pi**0.25)


def test_a_rerun_with_moving_centres_against_quadrature(random_fields):
    fields = random_fields(8, 3, 2)

    def moved(subset):
        own = fields.take(list(subset))
        return sentence_energy(own._replace(centres=own.centres + 0.2 * len(subset)))

    delta = residuals(lambda subset: moved(subset).at(PLANE).terms.sum(axis=1), [(0, 1, 2)])[0, 1, 2]
    assert_allclose(np.exp(2 * rerun_log_spectrum(moved, complete(3, 3))[2]), delta @ delta * CELL)


def test_complexes_are_downward_closed():
    vectors = np.random.default_rng(9).normal(size=(7, 4))
    given = Selection("b c d; 1 7")(list("abcdefg"), vectors)
    for complex in (complete(7, 3), windowed(7, 3, 4), windowed(7, 3, 1), top_k(vectors, 3, 2), given):
        subsets = set(complex.subsets())
        assert len(subsets) == len(complex) == round(complex.density * 63)
        assert all(part in subsets for A in subsets for part in combinations(A, len(A) - 1) if part)
    assert windowed(7, 3, 4).subsets() == [A for A in complete(7, 3).subsets() if A[-1] - A[0] < 4]
    assert given.subsets()[7:] == [(0, 6), (1, 2), (1, 3), (2, 3), (1, 2, 3)]
    assert top_k(np.array([[1, 0], [0, 1], [1, 0.1], [0.1, 1]]), 2, 1).subsets()[4:] == [(0, 2), (1, 3)]


def test_a_sparse_incidence_gives_the_same_energy():
    fields = gaussian_fields(np.random.default_rng(10).normal(size=(72, 2)), np.ones((72, 2)))
    energy, x = sentence_energy(fields), np.zeros((1, 2))
    assert not isinstance(energy.complex.incidence, np.ndarray)
    symmetric = np.poly(-np.exp(fields.log_values(x[0])))[1:4]
    assert_allclose(energy.at(x).value, -symmetric.sum())
    assert_allclose(log_spectrum(energy), log_spectrum(sentence_energy(gaussian_fields(fields.centres))))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: complete(229, 3), "limit for memory"),
        (lambda: complete(1000, 12), "limit for memory"),
        (lambda: windowed(1000, 3, 100), "limit for memory"),
        (lambda: closure(100, 12, [range(100)]), "limit for memory"),
        (lambda: complete(1001, 1), "1 to 1,000 words"),
        (lambda: complete(3, 13), "between 1 and 12"),
        (lambda: Selection("window:0"), "cannot read"),
        (lambda: Selection("a b")(["a", "b", "a"], None), "more than once"),
        (lambda: gaussian_fields([[0, 0]], [[[1, 2], [2, 1]]]), "not positive definite"),
        (lambda: gaussian_fields([[0, 0]], [[[1, 0.5], [0, 1]]]), "not symmetric"),
        (lambda: gaussian_fields([[0, 0], [1]]), "ragged"),
        (lambda: gaussian_fields([[np.nan]]), "finite"),
        (lambda: sentence_energy(gaussian_fields([[0]]), beta=0), "positive"),
    ],
)
def test_refusals(make, message):
    with pytest.raises(InputError, match=message):
        make()
