"""The shortcuts of the statistics and of the spectral layer against their definitions."""

from functools import partial

import dask.array as da
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse, stats
from scipy.cluster import hierarchy
from scipy.optimize import approx_fprime, nnls
from scipy.sparse.csgraph import laplacian
from scipy.spatial.distance import squareform
from sklearn.metrics import adjusted_rand_score
from tiles import shrink

from daskgraph.runtime.runner import Runner
from daskgraph.spectral.likelihood import Covariance, likelihood, pseudo_likelihood, regress
from daskgraph.spectral.minimise import Search
from daskgraph.spectral.model import Model
from daskgraph.spectral.programmes import average_linkage
from daskgraph.stats import baselines, conditioning, depth, screen, spectrum
from daskgraph.stats.covariance import Factor, Tiles
from daskgraph.stats.margins import is_tied, normalise, quantile
from daskgraph.stats.prediction import Ridge
from daskgraph.stats.shapes import Shape
from daskgraph.stats.significance import q_values
from daskgraph.stats.single_effects import sparse_effects
from daskgraph.steps.covariance import covariance_of
from daskgraph.steps.screen import Screened

shapes = pytest.mark.parametrize("shape", [(8, 30), (40, 15)])


def rows_of(shape, factors=1):
    rng = np.random.default_rng(0)
    shared = rng.normal(size=(shape[0], factors)) @ rng.normal(size=(factors, shape[1]))
    return normalise(rng.normal(size=shape) + shared / 2)


def screen_of(correlation, ridge, values, vectors, rest=(0.0, 0.0)):
    nodes = len(correlation)
    kernel = screen.Filter.of(spectrum.Eigenvalues(values, nodes, 100, rest), ridge)
    slopes = np.sqrt(kernel.slope / (1 - kernel.diagonal(vectors)))
    about = np.sign(kernel.gains), slopes, np.ones(nodes)
    return screen.Screen(kernel.factor(vectors), Tiles(correlation), *about)


def shrinkage(correlation, ridge):
    precision = np.linalg.inv(correlation + ridge * np.eye(len(correlation)))
    return baselines.partial_correlations(precision)


@shapes
def test_the_screen_is_shrinkage_partial_correlation(shape):
    correlation = np.corrcoef(rows_of(shape))
    found = screen_of(correlation, 0.7, *spectrum.eigenpairs(correlation))
    tile = found.tile(slice(None), slice(None))
    assert_allclose(np.triu(tile, 1), np.triu(shrinkage(correlation, 0.7), 1), atol=1e-6)


def test_the_leading_eigenpairs_stand_in_for_all():
    correlation = np.corrcoef(rows_of((900, 2000), 6)).astype(np.float32)
    values, vectors, rest = spectrum.leading_eigenpairs(correlation.__matmul__, 900, 900)
    exact = np.linalg.eigvalsh(correlation)[::-1]
    assert_allclose(values[:6], exact[:6], rtol=1e-5)
    assert values @ values + rest[1] == pytest.approx(exact @ exact, rel=1e-3)
    upper = np.triu_indices(900, 1)
    found = screen_of(correlation, 3, values, vectors, rest).tile(slice(None), slice(None))[upper]
    expected = shrinkage(correlation, 3)[upper]
    assert np.linalg.norm(found - expected) < 0.05 * np.linalg.norm(expected)


def test_both_forms_of_a_covariance_agree(monkeypatch):
    monkeypatch.setattr("daskgraph.stats.covariance.STRIPE", 16)
    rows, sets = rows_of((50, 20)), [np.array([40, 3, 17]), np.array([49, 3]), np.array([5])]
    for form in (Factor(rows), Tiles(rows @ rows.T)):
        assert_allclose(form.tile(slice(3, 9), slice(7, 30)), rows[3:9] @ rows[7:30].T)
        for nodes, block, root in zip(sets, form.blocks(sets), form.roots(sets), strict=True):
            assert_allclose(block, rows[nodes] @ rows[nodes].T)
            assert_allclose(root @ root.T, block, atol=1e-9)


@shapes
def test_held_out_residuals_and_distances_equal_refitting(shape):
    block, weights = rows_of(shape).astype(np.float32), np.linspace(0.3, 1, shape[1])
    ridge = Ridge.fit(block, weights, 0.7)
    scaled = (block - ridge.mean) / ridge.length
    residuals, distances = ridge.residuals(block, True), ridge.distances(block, True)
    for t in range(shape[1]):
        others = weights * (np.arange(shape[1]) != t)
        centred = scaled - (scaled @ others / others.sum())[:, None]
        precision = np.linalg.inv(centred * others @ centred.T + 0.7 * np.eye(shape[0]))
        solved = precision @ centred[:, t]
        expected = solved / precision.diagonal() * ridge.length[:, 0]
        assert_allclose(residuals[:, t], expected, atol=1e-4)
        share = others.sum() / weights.sum()  # Of its distance from the mean that it has moved.
        assert distances[t] == pytest.approx(share * solved @ centred[:, t], rel=1e-3)


@shapes
def test_residuals_and_distances_of_new_samples_follow_the_precision(shape):
    block, weights = rows_of(shape).astype(np.float32), np.linspace(0.3, 1, shape[1])
    ridge = Ridge.fit(block, weights, 0.7)
    scaled, new = ((x - ridge.mean) / ridge.length for x in (block, block[::-1]))
    precision = np.linalg.inv(scaled * weights @ scaled.T + 0.7 * np.eye(shape[0]))
    expected = precision @ new / precision.diagonal()[:, None] * ridge.length
    assert_allclose(ridge.residuals(block[::-1]), expected, atol=1e-4)
    assert_allclose(ridge.distances(block[::-1]), (new * (precision @ new)).sum(0), rtol=1e-4)


@pytest.mark.parametrize("negative", [0.5, 1])
@pytest.mark.parametrize("among", [7, 100, 600, 700])
def test_the_nearest_nodes_across_tiles(monkeypatch, among, negative):
    shrink(monkeypatch.setattr)
    rng = np.random.default_rng(0)
    factor, loadings, scales = rng.normal(size=(700, 9)), rng.normal(size=(700, 2)), rng.random(700)
    signed = (factor @ factor.T * np.outer(scales, scales) + loadings @ loadings.T)[:, :among]
    np.fill_diagonal(signed, 0)
    (kept,) = (runner := Runner()).keep("screen", factor=da.from_array(factor))
    screened = Screened(
        kept, covariance_of(runner, kept, 9, ""), np.ones(9), np.zeros(700), scales, 1
    )
    best, values = screened.nearest(runner, "screen", among, 7, loadings, negative)
    assert (best == np.argsort(-np.maximum(signed, -negative * signed))[:, :7]).all()
    assert_allclose(values, np.take_along_axis(signed, best, 1), rtol=1e-6)


def test_conditioning_equals_a_regression_on_the_values():
    rows = rows_of((200, 120), 2)
    correlation = rows @ rows.T
    values, vectors = spectrum.eigenpairs(correlation)
    factors = spectrum.Factors(spectrum.Eigenvalues(values, 200, 120), vectors[:, :2])
    confounders, sets = conditioning.Confounders.of(factors), np.arange(40).reshape(4, 10)
    blocks = correlation[sets[:, :, None], sets[:, None]]
    found = conditioning.condition(sets, blocks, np.arange(4), confounders, 200, 120)
    assert confounders.broad == 2
    assert list((found.given[:, : conditioning.FORCED] >= 0).sum(1)) == [0, 1, 2, 3]
    for nodes, given_places, estimate in zip(sets, found.given, found.correlation, strict=True):
        scores = np.delete(vectors[:, :2], nodes[:2], 0).T @ np.delete(rows, nodes[:2], 0)
        design = np.vstack([scores, rows[nodes[given_places[given_places >= 0]]]]).T
        ends = rows[nodes[:2]].T
        residuals = ends - design @ np.linalg.lstsq(design, ends)[0]
        assert estimate == pytest.approx(np.corrcoef(residuals.T)[0, 1], abs=1e-5)


def test_pairs_among_70_000_genes_do_not_overflow():
    candidates = (np.arange(70_000)[:, None] + [1, 40_000]) % 70_000
    assert len(conditioning.pairs_to_test(candidates, 2, 70_000)) == 140_000
    assert conditioning.pair_count(70_000, 70_000) == 2_449_965_000


@given(st.integers(2, 40), st.floats(0.05, 0.9), st.integers(0, 2**31))
def test_average_linkage_equals_scipys(size, cut, seed):
    rng = np.random.default_rng(seed)
    similarity = rng.random(size * (size - 1) // 2)
    similarity *= rng.random(len(similarity)) < 0.5
    found = average_linkage(sparse.csr_array(squareform(similarity)), np.ones(size), cut)
    tree = hierarchy.linkage(1 - similarity, "average")
    assert adjusted_rand_score(found, hierarchy.fcluster(tree, 1 - cut, "distance")) == 1


def test_margins_agree_with_numpy_and_scipy():
    rng = np.random.default_rng(0)
    block = np.vstack([rng.poisson(3, 41), rng.normal(size=41)])
    ranks = Shape.of("rank", block)(block)
    assert_allclose(normalise(ranks), normalise(stats.rankdata(block, axis=1)), atol=1e-6)
    assert list(is_tied(block)) == [True, False]
    block[:, ::7] = np.nan
    assert_allclose(quantile(block, 0.9)[:, 0], np.nanquantile(block, 0.9, axis=1))


def test_size_factors_follow_depth_and_not_a_few_induced_genes():
    rng = np.random.default_rng(0)
    rates, depths = 10 ** rng.uniform(1, 4, 1000), 10 ** rng.uniform(-0.5, 0.5, 30)
    counts = rng.poisson(np.outer(depths, rates)).astype(float)
    counts[:10, :10] *= 200
    assert_allclose(depth.size_factors(counts, rates), depths, rtol=0.05)


def test_the_predicted_trend_in_depth_is_that_of_poisson_counts():
    rng = np.random.default_rng(0)
    terms = depth.depth_terms(factors := rng.lognormal(0, 0.5, 100_000))
    logs = np.log1p(rng.poisson(np.outer(factors, [0.05, 1, 8, 3000])))
    found = depth.poisson_trends(logs.mean(0), terms)
    assert_allclose(found, np.linalg.lstsq(terms, logs)[0].T, atol=0.015)
    assert found[-1, 1] == pytest.approx(1, abs=1e-3)


def test_q_values_count_untested_pairs():
    p = np.random.default_rng(0).random(30) ** 6
    expected = stats.false_discovery_control(np.r_[p, np.ones(70)])[:30]
    assert_allclose(q_values(np.r_[np.nan, p], 100), np.r_[np.nan, expected])


def test_sparse_regression_credits_the_cause_and_not_its_echo():
    cause, a, b, other = np.random.default_rng(0).normal(size=(4, 500))
    block = normalise(np.array([cause + a, cause + 0.5 * b, cause, other]))
    (effects,) = sparse_effects(np.array([[1, 2, 3]]), (block @ block.T)[None], 4, 500)
    assert_allclose(effects, [0, 0.5**0.5, 0], atol=0.05)


def test_graphical_lasso_equals_r(r_answers):
    correlation = np.corrcoef(np.transpose(r_answers["ppcor"]["x"]))
    found = baselines.graphical_lasso(correlation, r_answers["glasso"]["alpha"])
    expected = np.array(r_answers["glasso"]["precision"])
    assert found.converged
    assert_allclose(found.sparse, expected, atol=1e-4)
    assert ((found.sparse == 0) == (expected == 0)).all()


def test_minimise_equals_non_negative_least_squares():
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(40, 20)), rng.normal(size=40)

    def objective(x):
        return np.sum((a @ x - b) ** 2) / 2, a.T @ (a @ x - b)

    solution = Search.start(np.ones(20), np.zeros(20), 1e-6, 500).run(objective)
    assert solution.converged
    assert (np.diff(solution.history) < 0).all()
    assert_allclose(solution.x, nnls(a, b)[0], atol=1e-6)
    assert not Search.start(np.ones(20), np.zeros(20), 1e-6, 2).run(objective).converged


@pytest.mark.parametrize("exact", [True, False])
@pytest.mark.parametrize("signed", [True, False])
def test_losses_and_gradients_of_the_models(exact, signed):
    rng = np.random.default_rng(0)
    rows, noise = 0.9**0.5 * rows_of((6, 30)), np.full(6, 0.1)
    edges = np.column_stack(np.tril_indices(6, -1))
    known = Covariance(rows, noise)
    pseudo = partial(regress, pseudo_likelihood(known, edges))
    loss = likelihood(known, edges, not signed) if exact else pseudo

    precision, covariance = np.cov(rng.normal(size=(6, 50))), rows @ rows.T + np.diag(noise)
    precision = precision if signed else laplacian(abs(precision))
    diagonal = precision.diagonal()
    if exact:
        expected = (
            np.sum(covariance * precision) - np.linalg.slogdet(precision + (not signed) / 6)[1]
        )
    else:
        expected = (
            np.sum(np.diag(precision @ covariance @ precision) / diagonal - np.log(diagonal)) / 2
        )
    assert loss(diagonal, precision[tuple(edges.T)])[0] == pytest.approx(expected)

    model = Model.of(known, edges, rng.choice([-1.0, 1.0], len(edges)) if signed else None)
    x = model.start() + 0.05 * rng.random(len(model.start()))
    numerical = approx_fprime(x, lambda x: model.objective(loss, 0.1)(x)[0])
    assert_allclose(model.objective(loss, 0.1)(x)[1], numerical, atol=1e-5)
