"""Each numba kernel against R and against its plain twin."""

import importlib
import pkgutil

import numpy as np
import pytest
import twins
from hypothesis import assume, given
from hypothesis import strategies as st
from numba.core.dispatcher import Dispatcher
from numpy.testing import assert_allclose
from scipy import sparse, stats

from daskgraph import robust
from daskgraph.robust import algebra, ridge
from daskgraph.robust.algebra import lower_gram
from daskgraph.robust.fourier import fourier_features, frequencies
from daskgraph.robust.qn import qn, qn_correlation
from daskgraph.robust.residuals import Designs, pair_residuals
from daskgraph.robust.scale import m_scale
from daskgraph.robust.winsorised import correlate
from daskgraph.stats.gram import COMMON, DENSE_SAMPLES, add_products
from daskgraph.stats.largest import best_columns
from daskgraph.stats.overlap import overlaps

LMROB = ridge.Tuning(twins.C_SCALE, twins.C_85, 0.5)

seeds = st.integers(0, 2**32)
DRAWS = {
    "normal": lambda rng, n: rng.normal(size=n),
    "cauchy": lambda rng, n: rng.standard_cauchy(n),
    "tied": lambda rng, n: rng.poisson(rng.uniform(0.1, 9), n).astype(float),
    "spread over decades": lambda rng, n: 10 ** rng.uniform(-12, 12, n),
    "two clusters": lambda rng, n: rng.normal(size=n) + 1e6 * rng.integers(2, size=n),
}
vectors = st.builds(
    lambda kind, seed, n: DRAWS[kind](np.random.default_rng(seed), n),
    st.sampled_from(list(DRAWS)),
    seeds,
    st.integers(2, 300),
)


def test_scales_equal_robustbase(r_answers):
    for case in r_answers["scales"].values():
        x = np.array(case["x"], float)
        assert qn(x) == pytest.approx(case["qn"], rel=1e-7)
        assert m_scale(x, twins.C_SCALE, 0.5, 0.0, 1e-20) == pytest.approx(
            case["m_scale"], rel=1e-9
        )


@pytest.mark.parametrize("name", ["clean", "tenth", "quarter"])
def test_mm_fit_at_zero_ridge_equals_lmrob(r_answers, name):
    case = r_answers["lmrob"][name]
    y = np.array(case["y"])
    features = np.ascontiguousarray(np.vstack([np.ones(len(y)), np.transpose(case["x"])]))
    penalty = ridge.penalties(len(features), 1, len(y), 0.0)
    (inverse, used, _), residuals = ridge.prepare(features @ features.T, penalty, 1), y.copy()
    coefficients = ridge.least_squares(features, features @ y, inverse, residuals)
    scale = ridge.mm_ridge(
        features, y, len(y), penalty, inverse, coefficients, residuals, used, LMROB, 1e-12
    )
    assert scale == pytest.approx(case["scale"], rel=1e-6)
    assert_allclose(coefficients, case["coefficients"], atol=1e-6)


@given(vectors)
def test_qn_is_exact(x):
    assert qn(x) == twins.qn(x)


@given(vectors, st.floats(0.25, 0.499), st.sampled_from([0.0, 1e-6, 1e6]))
def test_m_scale_solves_its_equation_from_any_start(x, delta, start):
    scale = m_scale(x, twins.C_SCALE, delta, start, 1e-20)
    if twins.m_scale(x, delta) == 0:
        assert scale == 0
    else:
        assert twins.rho(x / scale, twins.C_SCALE).mean() == pytest.approx(delta, abs=1e-9)


@given(seeds)
def test_qn_correlation_agrees_with_its_twin(seed):
    a, b = np.random.default_rng(seed).standard_t(3, (2, 3, 50))
    expected = [twins.qn_correlation(x, x + y) for x, y in zip(a, b, strict=True)]
    assert_allclose(qn_correlation(a, a + b), expected, atol=1e-12)


def test_qn_correlation_is_nan_where_qn_collapses():
    assert np.isnan(qn_correlation(np.r_[np.zeros(30), 1, 2], np.arange(32.0)))


@given(seeds, st.sampled_from([0.01, 1, 1e4]))
def test_fourier_features_agree_with_their_twin(seed, size):
    angles = np.random.default_rng(seed).normal(0, size, (3, 37)).astype(np.float32)
    fourier_features(angles, out := np.empty((6, 37), np.float32))
    assert_allclose(out, twins.fourier_features(angles.astype(float)), atol=5e-7 * max(size, 1))


def test_frequencies_are_normal_and_follow_the_name_and_seed():
    draws = frequencies(["a", "b"], 2000, 0)
    assert stats.kstest(draws.ravel(), "norm").pvalue > 0.01
    assert (frequencies(["b"], 2000, 0) == draws[1]).all()
    assert (frequencies(["b"], 2000, 1) != draws[1]).all()


@given(seeds, st.integers(1, 12))
def test_algebra_agrees_with_numpy(seed, size):
    rows = np.random.default_rng(seed).normal(size=(size + 1, 30))
    gram, penalty = rows @ rows.T, np.full(size, 0.5)
    penalised = gram[:size, :size] + np.diag(penalty)
    factor = algebra.cholesky(gram, penalty)
    assert_allclose(factor[:size], np.linalg.cholesky(penalised), atol=1e-10)
    assert_allclose(factor[:size] @ factor[size], gram[size, :size], atol=1e-10)
    assert_allclose(algebra.invert(factor), np.linalg.inv(penalised), atol=1e-10)
    algebra.multiply(rows, rows[0], products := np.empty(size + 1))
    algebra.combine(products, rows, combined := np.empty(30))
    assert_allclose(combined, rows @ rows[0] @ rows, atol=1e-10)
    left = gram[size, size] - gram[size, :size] @ np.linalg.solve(penalised, gram[size, :size])
    assert_allclose(algebra.eliminate(gram, penalty), [[left]])


def problem(seed, noise=0.3, outliers=30):
    rng = np.random.default_rng(seed)
    linear, angles = rng.normal(size=(2, 400)), rng.normal(size=(4, 400))
    features = np.vstack([np.ones(400), linear, twins.fourier_features(angles)])
    ends = rng.normal(size=(2, len(features))) @ features + rng.normal(0, noise, (2, 400))
    ends[:, :outliers] += rng.normal(0, 10, (2, outliers))
    return ends - np.median(ends, 1, keepdims=True), linear, angles, features


@pytest.mark.parametrize("noise", [0.01, 1, 30])
def test_tuned_ridge_agrees_with_its_twin(noise):
    ends, _, _, features = problem(0, noise, outliers=0)
    rows = np.vstack([features, ends])
    for y, tuned in zip(ends, ridge.tune_ridges(rows @ rows.T, 11, 3, 400), strict=True):
        assert tuned == pytest.approx(twins.tuned_ridge(features, y, 3), rel=0.02)


def fit_pair(ends, linear, angles, ridges, is_robust, one_end):
    units, given = (linear / 400**0.5).astype(np.float32), np.array([[-1, 0]], np.int32)
    designs = Designs(units, given, units[None, 1:], angles[None].astype(np.float32))
    tied, ridges = np.array([not is_robust]), np.array([ridges], float)
    (residuals,), (freedom,) = pair_residuals(ends[None], designs, tied, ridges, LMROB, one_end)
    return residuals, freedom


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("is_robust", [True, False])
@pytest.mark.parametrize("ridges", [(2, 2), (2, 0.1)])
def test_pair_residuals_agree_with_their_twin(seed, is_robust, ridges):
    ends, linear, angles, features = problem(seed)
    fits = fit_pair(ends, linear, angles, ridges, is_robust, one_end=False)
    for y, strength, found, freedom in zip(ends, ridges, *fits, strict=True):
        penalty = np.r_[0, 0, 0, np.full(8, strength)]
        if is_robust:
            expected = twins.mm_residuals(features, y, penalty, LMROB.mm_constant)
        else:
            expected = twins.ridge_residuals(features, y, np.ones(400), penalty)
        assert_allclose(found, expected, atol=5e-3 if is_robust else 2e-6)
        assert_allclose(freedom, twins.freedom(features, penalty) - np.array([0, 3]), atol=1e-5)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("one_end", [False, True])
def test_tuned_pair_residuals_agree_with_their_twin(seed, one_end):
    """The first end follows the features only through the second, which `one_end` must see."""
    (_, second), linear, angles, features = problem(seed, outliers=0)
    ends = np.array([second + np.random.default_rng(9).normal(0, 0.3, 400), second])
    if one_end:
        ridges = [twins.tuned_ridge(np.vstack([second, features]), ends[0], 4)] * 2
        assert ridges[0] > 10 * twins.tuned_ridge(features, ends[0], 3)
    else:
        ridges = [twins.tuned_ridge(features, y, 3) for y in ends]
    residuals, _ = fit_pair(ends, linear, angles, (-1, -1), False, one_end)
    for y, strength, found in zip(ends, ridges, residuals, strict=True):
        penalty = np.r_[0, 0, 0, np.full(8, strength)]
        assert_allclose(found, twins.ridge_residuals(features, y, np.ones(400), penalty), atol=5e-3)


@pytest.mark.parametrize("is_dense", [False, True])
@given(seeds, st.sampled_from([1, 40, DENSE_SAMPLES + 7]), st.integers(1, 30), st.booleans())
def test_sparse_products_agree_with_their_twin(is_dense, seed, samples, nodes, is_diagonal):
    rng = np.random.default_rng(seed)
    shares = rng.permutation(np.resize([1, 0.8, 0.05] if is_dense else [0.07], nodes + 17))
    values = rng.random((samples, len(shares)), "f4") * (
        rng.random((samples, len(shares))) < shares
    )
    left, right = map(sparse.csr_array, np.hsplit(values, [nodes]))
    right = left if is_diagonal else right
    sums = rng.normal(size=(nodes, right.shape[1])).astype(np.float32)
    weights = rng.random(samples) * (rng.random(samples) > 0.2)
    assume((left.nnz * right.nnz > COMMON**2 * sums.size * samples**2) == is_dense)
    expected = sums + twins.weighted_products(left.toarray(), right.toarray(), weights)
    add_products(left, right, weights, sums)
    assert_allclose(sums, expected, rtol=1e-5, atol=1e-5)


@given(seeds, st.booleans())
def test_the_winsorised_correlation_agrees_with_its_twin(seed, tied):
    a, b = np.random.default_rng(seed).standard_t(2, (2, 60))
    found = correlate(np.array([[a, a + b]]), np.array([tied]))
    assert_allclose(found[:, 0], twins.winsorised_correlation(a, a + b, tied))


@given(seeds)
def test_overlaps_agree_with_the_dense_product(seed):
    rng = np.random.default_rng(seed)
    candidates = rng.random((30, 12)).argsort()[:, :8]
    near, weights, rows = candidates[:, :4], rng.random((30, 4)), np.arange(30)[:, None]
    graph, is_near = np.zeros((2, 30, 30))
    graph[rows, near], is_near[rows, near] = weights, 1
    graph += graph.T
    units = graph / np.linalg.norm(graph, axis=1, keepdims=True)
    expected = (units * is_near) @ units.T
    assert_allclose(overlaps(candidates, near, weights), expected[rows, candidates], atol=1e-6)


def test_every_kernel_releases_the_gil():
    names = pkgutil.iter_modules(robust.__path__, "daskgraph.robust.")
    members = [m for n in names for m in vars(importlib.import_module(n.name)).values()]
    kernels = [member for member in members if isinstance(member, Dispatcher)]
    assert kernels
    assert all(kernel.targetoptions["nogil"] for kernel in kernels)


@pytest.mark.parametrize("shape", [(1, 5), (7, 30), (9, 2500)])
def test_lower_gram(shape):
    rows = np.random.default_rng(0).normal(size=shape)
    assert_allclose(np.tril(lower_gram(rows)), np.tril(rows @ rows.T), atol=1e-9)


@given(seeds, st.integers(1, 40), st.booleans())
def test_best_columns_agree_with_a_sort(seed, count, transposed):
    values = np.random.default_rng(seed).poisson(3, (30, 30)).astype(np.float32)
    values = values.T if transposed else values
    places = best_columns(values, count)
    assert (np.take_along_axis(values, places, 1) == -np.sort(-values)[:, :count]).all()
    assert (np.diff(np.sort(places)) > 0).all()


def test_a_fit_moves_smoothly_with_the_tolerance():
    """Or a rounding error could add a whole step."""
    (y, _), _, _, features = problem(0)
    penalty = ridge.penalties(11, 3, 400, 2.0)
    inverse, used, _ = ridge.prepare(features @ features.T, penalty, 3)

    def residuals(tolerance):
        start = ridge.least_squares(features, features @ y, inverse, left := y.copy())
        ridge.mm_ridge(features, y, 400, penalty, inverse, start, left, used, LMROB, tolerance)
        return left

    fits = np.array([residuals(tolerance) for tolerance in np.geomspace(2e-3, 2e-2, 2000)])
    assert np.diff(fits, axis=0).std(1).max() < 0.1 * (fits[0] - fits[-1]).std()
