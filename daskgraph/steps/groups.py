"""The method in each group of samples, with one normalisation and one list of pairs for all."""

from typing import NamedTuple

import dask.array as da
import numpy as np
import xarray as xr
from scipy import sparse

from daskgraph.data.groups import rows_of
from daskgraph.data.reductions import per_sample, summed
from daskgraph.data.selection import Selection, are_counts
from daskgraph.options import LearnOptions
from daskgraph.runtime.runner import Runner
from daskgraph.stats.conditioning import partners_per_node
from daskgraph.stats.sharing import led_by, shared_partners
from daskgraph.steps.method import Findings, Ranked, conclude, explore
from daskgraph.steps.normalise import normalise
from daskgraph.stores.sparse import Packed, pack, unpack


class Group(NamedTuple):
    runner: Runner
    matrix: da.Array
    survey: xr.Dataset
    nodes: Selection


def split(
    runner: Runner, matrix: da.Array, is_sparse: bool, members: list[np.ndarray]
) -> list[da.Array]:
    """Each group's samples, from one pass for all groups, so that no step reads another's."""
    parts = [rows_of(matrix, samples) for samples in members]
    if not is_sparse:
        return [x.lazy for x in runner.keep("split", **{f"g{k}": x for k, x in enumerate(parts)})]
    lengths = runner.compute(runner.keep("split", lengths=per_sample(_lengths, matrix))[0].lazy)
    arrays: dict[str, da.Array] = {}
    for k, (part, samples) in enumerate(zip(parts, members, strict=True)):
        entries = np.add.reduceat(lengths[samples], np.cumsum([0, *part.chunks[0][:-1]]))
        arrays |= {f"{n}{k}": x for n, x in pack(part, int(entries.max()))._asdict().items()}
    kept = iter(runner.keep("split", **arrays))
    return [unpack(Packed(*(next(kept).lazy for _ in Packed._fields)), *x.chunks) for x in parts]


def _lengths(run: sparse.csr_array) -> np.ndarray:
    return np.diff(run.indptr).astype(float)


def find_in_groups(groups: list[Group], nodes: Selection, options: LearnOptions) -> list[Findings]:
    """What depends on a gene's level, as its trend in depth does, is fitted in each group.

    Whether the values are taken as sparse, and their shape, would change every correlation, so
    these are settled for all: the shape by the largest group.
    """
    data = [normalise(*group, are_counts(group.survey, options)) for group in groups]
    is_sparse = any(part.is_sparse for part in data)
    found: dict[int, Ranked] = {}
    for k in sorted(range(len(groups)), key=lambda k: -len(groups[k].matrix)):
        shape = next((ranked.cleaned.shape for ranked in found.values()), None)
        same = data[k]._replace(is_sparse=is_sparse)
        found[k] = explore(groups[k].runner, same, groups[k].nodes, options, shape)
    ranked = [found[k] for k in range(len(groups))]

    if rankings := [part.ranking for part in ranked if part.ranking]:
        places = [np.flatnonzero(np.isin(nodes.order, group.nodes.order)) for group in groups]
        count = partners_per_node(len(nodes.order), nodes.neighbors, is_sparse)
        partners = shared_partners(rankings, places, len(nodes.order), count)
        ranked = [
            part._replace(ranking=led_by(ranking, partners, place))
            for part, ranking, place in zip(ranked, rankings, places, strict=True)
        ]
    return [
        conclude(group.runner, part, group.nodes, options)
        for group, part in zip(groups, ranked, strict=True)
    ]


def counting_noise(runner: Runner, found: Findings) -> np.ndarray:
    """The share of each node's variance that is Poisson noise, in working order.

    By Poincaré's inequality, x (f(x) - f(x - 1))² estimates the variance of f(count) from above.
    """
    weight, basis = found.values.weight[:, None], found.values.basis
    about = np.hstack([weight, np.sqrt(weight) * basis])
    sums = summed(_noise_sums, found.data.matrix, about, found.data.order, found.data.typical())
    noise, squares, *projections = runner.compute(sums)[:, found.data.order]
    return noise / np.maximum(squares - np.square(projections).sum(0), noise + 1e-30)


def _noise_sums(
    run: sparse.csr_array, about: np.ndarray, order: np.ndarray, typical: np.ndarray
) -> np.ndarray:
    fill = np.zeros(run.shape[1])
    fill[order] = typical
    counts = np.where(np.isnan(run.data), fill[run.indices], run.data)
    steps = np.log1p(counts) - np.log(np.maximum(counts, 1))
    noise, logs = (
        sparse.csr_array((values, run.indices, run.indptr), run.shape)
        for values in (counts * steps**2, np.log1p(counts))
    )
    return np.vstack([about[:, 0] @ noise, about[:, 0] @ (logs * logs), about[:, 1:].T @ logs])
