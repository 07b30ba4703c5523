"""Weigh the samples, and repair single values where the data is dense enough to judge them."""

from typing import Any, NamedTuple

import dask.array as da
import numpy as np
from dask import delayed
from scipy import sparse

from daskgraph.runtime.checkpoints import Kept
from daskgraph.runtime.runner import Runner, constant
from daskgraph.stats.bad_samples import distance_weights
from daskgraph.stats.cleaning import Block, Cleaner, sample_weights
from daskgraph.stats.shapes import Name
from daskgraph.steps.normalise import Normalised, node_blocks
from daskgraph.stores.sparse import Packed, pack, powers_of

REFERENCE_VALUES = 2**25
"""What the cleaning is fitted on: 128 MiB in float32, whatever the size of the data."""
SHALLOW = 0.05
"""Of the median depth. Below it a library is mostly counting noise, or an empty droplet."""
SPARSE_SLACK = 1.5
"""Cells of different types differ more in size than samples of one tissue do."""


class Samples(NamedTuple):
    weight: np.ndarray
    distance: np.ndarray
    reason: np.ndarray


class Cleaned(NamedTuple):
    values: Kept | Packed
    """Nodes x samples or, if sparse, samples x nodes as a Packed of three Kept."""
    samples: Samples
    tied: np.ndarray
    """Whether a node has too many equal values for Qn and the M-scale."""
    shape: Name = "plain"
    repairs: da.Array | None = None
    """Nodes x samples: what each changed value became, in the input's units, or else NaN."""


def clean(
    runner: Runner,
    data: Normalised,
    *,
    active: bool = True,
    shapes: bool | Name = False,
    own_units: bool = False,
    stage: str = "clean",
) -> Cleaned:
    """Unless `active`, only fill the gaps. `shapes` lets the data choose a shape, or names one."""
    known = {"a copy of another sample": data.survey["copies"].to_numpy() > 0}
    if data.depth is not None:
        relative = np.exp(data.depth.terms[:, 1])
        known["sequenced far less deeply than the others"] = distance_weights(
            3 * SHALLOW / relative
        )
    weights = np.prod(list(known.values()), 0) if active else np.ones(data.matrix.shape[0])
    if data.is_sparse:
        packed, sizes = _clean_sparse(runner, data, stage)
        judgement = np.array([sizes / np.median(sizes[weights > 0]), 0 * sizes + 1, 0 * sizes])
        samples = _samples(judgement, known, active, SPARSE_SLACK)
        return Cleaned(packed, samples, np.ones(len(data.order), bool))

    nodes, raw = len(data.order), data.raw()
    # The ridge is factorised in the smaller dimension, which stays within 1,024 for any shape.
    count = int(np.clip(REFERENCE_VALUES // nodes, 256, 1024 if nodes > 1024 else 8192))
    chosen = data.subsample(count, weights > 0)
    scaled = data.covariates.T / np.maximum(data.covariates.std(0), 1e-30)[:, None]
    parts = raw, data.dense(raw), da.from_array(scaled, (-1, raw.chunks[1]), name=False)
    gathered = {part.name: delayed(part[:, chosen]) for part in parts}  # Two may be the same.
    reference = delayed(Block)(*(gathered[part.name] for part in parts))
    if active:
        cleaner = delayed(Cleaner.fit)(reference, weights[chosen], own_units, shapes)
    else:
        cleaner = delayed(Cleaner.idle)(reference)
    cleaner = runner.share(cleaner)

    places = np.full(raw.shape[1], -1)
    places[chosen] = np.arange(len(chosen))
    lazy_places = da.from_array(places[None], (1, raw.chunks[1]), name=False)
    runs = da.map_blocks(_cleaned, *parts, lazy_places, cleaner, chunks=raw.chunks, meta=raw._meta)
    values, repairs, judged = runner.keep(
        stage,
        values=_field(runs, "values", nodes, np.float32),
        repairs=_field(runs, "repairs", nodes, np.float64),
        judgement=_field(runs, "judgement", 3, np.float64),
    )
    judgement, tied, shape = runner.compute(judged.lazy, cleaner.tied, cleaner.shape.name)
    repaired = repairs.lazy
    if data.depth is not None:
        repaired = da.maximum(da.expm1(repaired - data.dense(da.zeros_like(raw))), 0)
    return Cleaned(values, _samples(judgement, known, active), tied, shape, repaired)


def _samples(
    judgement: np.ndarray, known: dict[str, np.ndarray], active: bool, slack: float = 1.0
) -> Samples:
    """Each sample's weight is a product, and its reason is that of the least factor."""
    distance, group, gaps = judgement
    factors = known | {
        "mostly missing": gaps <= 0.5,
        "unlike any other sample": distance_weights(distance / slack),
        "in a small group that would outweigh the rest": group,
    }
    if not active:
        return Samples(np.ones(len(distance)), distance, np.full(len(distance), "", object))
    weight = sample_weights(np.array([distance / slack, group, gaps]))
    weight = (weight * np.prod(list(known.values()), 0)).astype(np.float32)
    reason = np.array(list(factors), object)[np.argmin(list(factors.values()), 0)]
    return Samples(weight, distance, np.where(weight < 1, reason, ""))


def _cleaned(
    raw: np.ndarray,
    values: np.ndarray,
    covariates: np.ndarray,
    places: np.ndarray,
    cleaner: Cleaner,
) -> Any:
    return cleaner(Block(raw, values, covariates), places[0])


def _field(runs: da.Array, name: str, rows: int, dtype: type) -> da.Array:
    chunks = ((rows,), runs.chunks[1])
    return runs.map_blocks(getattr, name, chunks=chunks, meta=np.empty((0, 0), dtype))


def _clean_sparse(runner: Runner, data: Normalised, stage: str) -> tuple[Packed, np.ndarray]:
    """The logarithms by blocks of nodes, and each sample's squared distance from its trend."""
    runs = data.sparse()
    terms, trends = np.ones((runs.shape[0], 1)), np.zeros((len(data.order), 1))
    if data.depth is not None:
        terms, trends = data.depth.terms, data.depth.trends
    lazy_terms = da.from_array(terms, (runs.chunks[0], -1), name=False)
    sizes = runs.map_blocks(_sizes, lazy_terms, constant(trends), drop_axis=1, meta=np.empty(0))
    packed, (kept_sizes,) = keep_by_node_blocks(
        runner, stage, runs, data.matrix, data.order, sizes=sizes
    )
    return packed, runner.compute(kept_sizes.lazy)


def keep_by_node_blocks(
    runner: Runner,
    stage: str,
    runs: da.Array,
    source: da.Array,
    order: np.ndarray,
    **others: da.Array,
) -> tuple[Packed, list[Kept]]:
    """Samples x nodes in CSR runs, cut as the covariance is tiled. `others` share their pass.

    Their entries are counted first, in the columns `order` of the `source` that they are made of.
    """
    blocks, meta = node_blocks(runs.shape[1]), np.empty((0, 0), int)
    entries = source.map_blocks(_most_entries, constant(order), blocks[0], chunks=(1, 1), meta=meta)
    most = int(runner.compute(runner.keep(stage, entries=entries)[0].lazy).max())
    kept = runner.keep(stage, Packed._fields, **pack(runs, most, blocks[0])._asdict(), **others)
    return Packed(*kept[:3]), kept[3:]


def _most_entries(run: Any, order: np.ndarray, width: int) -> np.ndarray:
    entries = np.bincount(sparse.csr_array(run).indices, minlength=run.shape[1])[order]
    return np.add.reduceat(entries, range(0, len(order), width)).max(keepdims=True)[None]


def _sizes(run: sparse.csr_array, terms: np.ndarray, trends: np.ndarray) -> np.ndarray:
    """Not standardised, or every rare type of cell would be far for its own markers.

    A few ordinary values come free, since among rare features the typical sample has none.
    """
    products = run @ trends.astype(np.float32)
    squares = powers_of(run, 2) @ np.ones(run.shape[1])
    squares += np.vecdot(terms @ (trends.T @ trends) - 2 * products, terms)
    return np.maximum(squares, 0) + 4 * np.log(2) ** 2
