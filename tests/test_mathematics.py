"""The shortcuts of the correlation and spectral layers against their definitions."""

import numpy as np
import pytest
from daskgraph.stats.counts import count_margins, depth_sums
from daskgraph.stats.sparse import prior_odds, sparse_round
from numpy.testing import assert_allclose
from scipy import stats
from scipy.optimize import approx_fprime, nnls
from scipy.sparse.csgraph import laplacian

from daskgraph.spectral.likelihood import Covariance, likelihood, pseudo_likelihood
from daskgraph.spectral.minimise import minimise
from daskgraph.spectral.model import Model
from daskgraph.stats import baselines, spectrum
from daskgraph.stats.margins import is_tied, normalise, quantile
from daskgraph.stats.screen import best_neighbors, mean_sizes, screen_factor, screen_sums
from daskgraph.stats.shapes import SHAPES
from daskgraph.stats.significance import q_values

shapes = pytest.mark.parametrize("shape", [(8, 30), (40, 15)])


def block_and_spectrum(shape):
    rng = np.random.default_rng(0)
    block = normalise(rng.normal(size=shape) + rng.normal(size=shape[1]))
    return block, spectrum.decompose(block.T @ block, None, len(block))


@shapes
def test_the_screen_is_shrinkage_partial_correlation(shape):
    block, eigenpairs = block_and_spectrum(shape)
    factor = screen_factor(block, eigenpairs, 0.7)
    expected = baselines.partial_correlations(
        np.linalg.inv(block @ block.T + 0.7 * np.eye(len(block)))
    )
    assert_allclose(np.triu(factor @ factor.T, 1), np.triu(expected, 1), atol=1e-10)


def refit_without_sample(predictors, y, ridge, sample):
    others = np.arange(len(y)) != sample
    x = predictors - predictors[:, others].mean(1, keepdims=True)
    gram = x[:, others] @ x[:, others].T + ridge * np.eye(len(x))
    fit = np.linalg.solve(gram, x[:, others] @ y[others])
    return y[sample] - y[others].mean() - fit @ x[:, sample]


@shapes
def test_held_out_residuals_equal_refitting(shape):
    block, eigenpairs = block_and_spectrum(shape)
    filtered, diagonal = eigenpairs.filter(block, 0.7), eigenpairs.diagonal(0.7)
    single = spectrum.held_out_residuals(block, filtered, diagonal)
    (pair,) = spectrum.held_out_pair_residuals(
        block[None, :2], filtered[None, :2], diagonal, 0.7, 1
    )
    for t in range(shape[1]):
        assert single[0, t] == pytest.approx(refit_without_sample(block[1:], block[0], 0.7, t))
        assert pair[1, t] == pytest.approx(refit_without_sample(block[2:], block[1], 0.7, t))


def test_best_neighbors_across_tiles():
    rng = np.random.default_rng(0)
    factor, gain = rng.normal(size=(700, 9)), rng.random(600)
    values = abs(factor @ factor[:600].T) * gain
    np.fill_diagonal(values, -1)
    best, _ = best_neighbors(slice(500, 700), factor, gain, 7)
    assert (best == np.argsort(-values[500:])[:, :7]).all()


@pytest.mark.parametrize("neighbors", [3, 300, 700])
def test_mean_sizes_of_the_screen_from_one_triangle(neighbors):
    factor = np.random.default_rng(0).normal(size=(700, 9))
    sizes = abs(factor @ factor[:neighbors].T)
    np.fill_diagonal(sizes, 0)
    stripes = [slice(start, start + 175) for start in range(0, 700, 175)]
    found = mean_sizes([screen_sums(rows, factor, neighbors) for rows in stripes])
    assert_allclose(found[0], sizes.mean(1))
    assert_allclose(found[1], sizes.mean(0))


def test_margins_agree_with_numpy_and_scipy():
    rng = np.random.default_rng(0)
    block = np.vstack([rng.poisson(3, 41), rng.normal(size=41)])
    assert_allclose(SHAPES["rank"](block), normalise(stats.rankdata(block, axis=1)), atol=1e-12)
    assert list(is_tied(block)) == [True, False]
    block[:, ::7] = np.nan
    assert_allclose(quantile(block, 0.9)[:, 0], np.nanquantile(block, 0.9, axis=1))


def test_a_gene_is_not_its_own_depth_where_totals_are_equal():
    counts = np.random.default_rng(0).multinomial(15, np.full(40, 1 / 40), 500).T.astype(float)
    found = count_margins(counts, depth_sums(counts, None), None).deviations
    assert (normalise(found) * normalise(np.log1p(counts))).sum(1).min() > 0.99


def test_q_values_count_untested_pairs():
    p = np.random.default_rng(0).random(30) ** 6
    expected = stats.false_discovery_control(np.r_[p, np.ones(70)])[:30]
    assert_allclose(q_values(np.r_[np.nan, p], 100), np.r_[np.nan, expected])


def test_sparse_regression_credits_the_cause_and_not_its_echo():
    cause, a, b, other = np.random.default_rng(0).normal(size=(4, 500))
    block = normalise(np.array([cause + a, cause + 0.5 * b, cause, other]))
    grams, prior = (block @ block.T)[None], prior_odds(None, 1, 3)
    (effects,), _ = sparse_round(np.array([[0, 1, 2]]), grams, prior, 500)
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

    solution = minimise(objective, np.ones(20), np.zeros(20), 1e-6, 500)
    assert solution.converged
    assert (np.diff(solution.history) < 0).all()
    assert_allclose(solution.x, nnls(a, b)[0], atol=1e-6)
    assert not minimise(objective, np.ones(20), np.zeros(20), 1e-6, 2).converged


@pytest.mark.parametrize("exact", [True, False])
@pytest.mark.parametrize("signed", [True, False])
def test_losses_and_gradients_of_the_models(exact, signed):
    rng = np.random.default_rng(0)
    rows, noise = 0.9**0.5 * block_and_spectrum((6, 30))[0], np.full(6, 0.1)
    edges = np.column_stack(np.tril_indices(6, -1))
    given = Covariance(rows, noise)
    loss = likelihood(given, edges, not signed) if exact else pseudo_likelihood(given, edges)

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

    model = Model.of(given, edges, rng.choice([-1.0, 1.0], len(edges)) if signed else None)
    x = model.start() + 0.05 * rng.random(len(model.start()))
    numerical = approx_fprime(x, lambda x: model.objective(loss, 0.1)(x)[0])
    assert_allclose(model.objective(loss, 0.1)(x)[1], numerical, atol=1e-5)
