"""What is proved is what runs: each NumPy formula against a side of its own claim, read from `proofs/`."""

from functools import cache
from itertools import combinations, product

import numpy as np
import pytest
from flint import fmpq

import formal
from formal.fields import formulas, residuals
from formal.language.build import apply
from formal.language.reader import bundled, read_path
from formal.language.tree import subterms
from formal.similarity.fields import SimilarityField, mixture
from formal.similarity.probing import normalised
from formal.systems.properties import Properties
from formal.values import Data, Matrix, Set, evaluate

SIZES = [(1, 1), (2, 3), (3, 2)]  # tokens, and dimensions


@cache
def claim(name):
    (path,) = (path for path in bundled().glob("*/*.claims") if f"\nclaim {name} " in path.read_text(encoding="utf-8"))
    return next(it for it in read_path(path) if it.name == name)


def shown(name, line=0):
    return [it for it in claim(name).lines if it.kind == "show"][line].statement


def call(name, function):
    """The first use of a `def` in a claim."""
    terms = subterms(*(line.statement for line in claim(name).lines))
    return next(e for e in terms if e.op == "apply" and e.args[0].op == "def" and e.args[0].name == function)


def exact(x):
    if isinstance(x, np.ndarray):
        return Matrix([[exact(entry) for entry in row] for row in x.reshape(len(x), -1).tolist()])
    return fmpq(*x.as_integer_ratio()) if isinstance(x, float) else x


def family(values):
    return lambda i: exact(values[i])


def value(e, **point):
    found = evaluate(e, {x: exact(point[x.name]) for x in e.free})
    if isinstance(found, Matrix):
        return np.array([[float(entry) for entry in row] for row in found.rows]).ravel()
    return found if isinstance(found, bool | Data) else float(found)


def close(expected):
    return pytest.approx(expected, rel=1e-9, abs=1e-12)


def fields(m, n):
    """Arrays for the code, and the same as families for the claims."""
    rng = np.random.default_rng(10 * m + n)
    roots = rng.integers(-4, 5, (m, n, n)) / 4
    x, a, c, P = rng.normal(size=n), rng.uniform(0.5, 2, m), rng.normal(size=(m, n)), roots @ roots.mT + np.eye(n)
    return (x, a, c, P), {"n": n, "x": x, "a": family(a), "c": family(c), "P": family(P), "A": Set(range(m))}


@pytest.mark.parametrize(("m", "n"), SIZES)
def test_gaussian_algebra(m, n):
    (x, a, c, P), point = fields(m, n)
    assert formulas.focus(c, P) == close(value(call("tension_nonneg", "mu"), **point))
    assert formulas.compatibility(c, P) == close(value(call("tension_nonneg", "kappa"), **point))
    for side in shown("tension_nonneg").args:
        assert formulas.tension(c, P) == close(value(side, **point))
        assert formulas.spectrum_tension(c, P) == close(value(side, **point))
    for side in shown("product_closure").args:
        assert formulas.field_product(x, a, c, P) == close(value(side, **point))


def test_compatibility_on_the_line():
    def kappa(p, q, d):
        return formulas.compatibility([[0], [d]], [p, q])

    result = formal.compare(f"{bundled() / 'semantic-field-theory' / '5-overlap.claims'}:kappa", kappa)
    assert result, result.message


@pytest.mark.parametrize(("m", "n"), SIZES)
def test_gradients(m, n):
    (x, a, c, P), point = fields(m, n)
    subsets = [it for k in range(1, m + 1) for it in combinations(range(m), k)]
    weights = dict(zip(subsets, np.linspace(-1, 2, len(subsets)).tolist(), strict=True))
    point |= {"lambda": lambda s: exact(weights[tuple(sorted(s.members))]), "K": Set(map(Set, subsets))}
    one = formulas.interaction_gradient(x, a[0], c[0], P[0])
    assert one == close(value(shown("gradient").args[1], i=0, **point))
    whole = formulas.interaction_gradient(x, a, c, P, weights[subsets[-1]])
    assert whole == close(value(shown("interaction_gradient").args[1], **point))
    energy = formulas.energy_gradient(x, a, c, P, list(weights.values()), 0.5)
    assert energy == close(value(shown("energy_gradient").args[1], beta=0.5, **point))


@pytest.mark.parametrize("n", [1, 2, 4])
def test_integrals(n):
    (_, a, c, P), _ = fields(2, n)
    point = {"n": n, "C_A": a[0], "C_B": a[1], "mu_A": c[0], "mu_B": c[1], "P_A": P[0], "P_B": P[1]}
    assert formulas.squared_l2_norm(a[0], P[0]) == close(value(shown("l2_norm").args[1], **point))
    assert formulas.cross_integral(a, c, P) == close(value(shown("cross_integral").args[1], **point))


def test_moebius_and_zeta():
    values = np.array([0, *np.random.default_rng(0).integers(-9, 10, 15)])
    sets = [Set(bit for bit in range(4) if row >> bit & 1) for row in range(16)]

    def lookup(s):
        return int(values[sum(1 << bit for bit in s.members)])

    delta, total = shown("additive").args[0].args[0], shown("mobius_residual").args[0].args[1]
    field = next(x for x in claim("mobius_inverse").variables if x.name == "L")
    subset = next(x for x in claim("mobius_inverse").variables if x.name == "A")
    assert residuals.moebius(values).tolist() == [value(apply(delta, field, subset), L=lookup, A=s) for s in sets]
    assert residuals.zeta(values).tolist() == [value(apply(total, subset), Phi=lookup, A=s) for s in sets]


ENTITIES = range(4)


def similarity(seed):
    cells = np.random.default_rng(seed).integers(0, 5, (4, 4)) / 4
    np.fill_diagonal(cells, 1)
    return SimilarityField.from_matrix(ENTITIES, cells), lambda row, column: exact(cells[row, column])


def table(function, **point):
    """The `fun` that a claim shows to be a field, on all pairs."""
    first, second = (x.name for x in function.bound)
    return [[value(function.body, **point, **{first: i, second: j}) for j in ENTITIES] for i in ENTITIES]


@pytest.mark.parametrize("alpha", [0.0, 0.25, 0.6, 1.0])
def test_fibre(alpha):
    (field, S), membership = similarity(0), call("fibre_monotone", "in_fibre")
    for K in ENTITIES:
        assert field.fibre(K, alpha) == {E for E in ENTITIES if value(membership, S=S, E=E, K=K, alpha=alpha)}


def test_product_and_mixture():
    (first, S), (second, T) = similarity(1), similarity(2)
    assert (first * second).matrix.tolist() == table(shown("product").args[1], S=S, T=T)
    point = {"m": 2, "w": family([None, 0.25, 0.75]), "T": lambda k, *pair: (S, T)[k - 1](*pair)}
    assert mixture([first, second], [0.25, 0.75]).matrix.tolist() == table(shown("convex_combination").args[1], **point)


def test_incompatibilities():
    (field, S), theorem = similarity(3), claim("incompatibility")
    asymmetric, one_way = theorem.assumptions[-1].statement, shown("incompatibility", 1).args[0]
    pairs = [{"E1": i, "E2": j} for i, j in product(ENTITIES, repeat=2)]
    expected = {tuple(it.values()) for it in pairs if value(asymmetric, S=S, **it) and value(one_way, S=S, **it)}
    assert expected and {it[:2] for it in field.incompatibilities()} == expected


@pytest.mark.parametrize(("yes", "no"), [(-0.5, -2.0), (-3.0, -0.25), (-900.0, -901.5)])
def test_normalised(yes, no):
    for side in shown("max_shift").args:
        assert normalised(yes, no)[0] == close(value(side, yes=yes, no=no))


def test_projection():
    algebra, names = Properties(), ["null", "a", "b"]
    project = next(it for it in claim("projection").definitions if it.name == "project").body
    for p, q in product(names, [*names, "keep"]):
        reading = Data("preserve") if q == "keep" else Data("reads", (names.index(q),))
        point = dict(zip((x.name for x in project.bound), (names.index(p), reading), strict=True))
        expected = names[int(value(project.body, **point))]
        assert algebra.names(algebra.project(algebra.ids([p]), algebra.ids([q]))) == [expected]
