"""Making an input's runs cheap to read wherever the run computes, and surveying them."""

import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import dask.array as da
import numpy as np
import xarray as xr
from dask import delayed

from daskgraph.data import matrices
from daskgraph.data.copies import multiplicities
from daskgraph.data.files import SourceFile
from daskgraph.data.matrices import Matrix, run_height, runs_of
from daskgraph.data.on_disk import Tiles
from daskgraph.data.survey import Survey, merged, survey_runs, surveyed
from daskgraph.runtime.cores import run_here
from daskgraph.runtime.runner import Runner
from daskgraph.runtime.workers import Cluster
from daskgraph.stores import Claim, DamageError, Location, scratch_beside
from daskgraph.stores.claims import CHECKPOINTS
from daskgraph.stores.paths import make_folder, remove

SAMPLED_RUNS = 4
"""What an estimate reads: about a second's work."""


@contextmanager
def checkpoints(work: Claim, token: str | None) -> Iterator[Location]:
    """Where reading keeps its work. Given a `token` of the input, a failed run leaves it there."""
    folder = work.folder / CHECKPOINTS / f"read-{token}" if token else work.draft()
    try:
        yield folder
    except DamageError:
        remove(folder)
        raise
    remove(folder)


def can_read(cluster: Cluster | None, home: Any) -> bool:
    """Whether tasks can read what has this `home`. Of workers yet to come, the first is asked."""
    if cluster is None or not isinstance(home, SourceFile):
        return cluster is None or home == "anywhere"
    answers = cluster.client.run(home.is_visible).values()
    return all(answers) if answers else Runner(cluster).compute(delayed(home.is_visible)())


def measured(parts: list[Matrix], runner: Runner) -> list[Matrix]:
    """Estimate the density of a Dask array of sparse chunks, from a few of them."""
    if not np.isnan(parts[0].density):
        return parts
    blocks = parts[0].source.to_delayed(optimize_graph=False).ravel()
    sizes = runner.compute(delayed([(b.nnz, b.shape) for b in blocks[spread_over(len(blocks))]]))
    stored, cells = sum(nnz for nnz, _ in sizes), sum(np.prod(shape) for _, shape in sizes)
    return [replace(parts[0], density=max(stored, 1) / max(cells, 1))]


def spread_over(count: int) -> np.ndarray:
    return np.unique(np.linspace(0, count - 1, SAMPLED_RUNS).round().astype(int))


def staged(parts: list[Matrix], runner: Runner, stack: ExitStack) -> da.Array:
    """The runs, straight from their source where they can be.

    A source that is costly to read by samples is converted, and one that the workers cannot see is
    sent by the client: to the runner's folder, or else to the workers' memory, which can spill.
    """
    cluster, height = runner.cluster, run_height(parts)
    direct = all(can_read(cluster, part.home) for part in parts)
    if direct and not any(part.is_costly for part in parts):
        return runs_of(parts, height)
    reader = cluster if direct else None
    folder = runner.folder if direct else None
    if reader is None and folder is None:
        folder = stack.enter_context(scratch_beside(None))
    runs = runs_of([_tiled(p, Runner(reader, folder), k) for k, p in enumerate(parts)], height)
    target = runner.folder or (folder if cluster is None else None)
    if target is None:
        return _persisted(runs if direct else _in_graph(runs), cluster)
    is_sparse = any(part.is_sparse for part in parts)
    copy = Tiles(target / "runs", runs.chunks, runs.dtype, is_sparse, matrices.RUN_VALUES)
    _keep(Runner(reader, target), "convert", copy.writes(runs))
    if folder:
        remove(folder / "tiles")
    return runs_of([replace(Matrix.of(copy), is_sparse=is_sparse, density=0)], height)


def _tiled(part: Matrix, runner: Runner, number: int) -> Matrix:
    """The first half of a transposition: read the source as it lies, and keep it by samples."""
    if not part.is_costly:
        return part
    tiles = part.tiles()
    if runner.folder is None:
        return replace(part, source=tiles)
    grid = tiles.chunks[:: -1 if part.transposed else 1]
    copy = Tiles(runner.folder / "tiles" / str(number), grid, part.dtype, part.is_sparse)
    writes = copy.writes(tiles, part.transposed)
    _keep(runner, f"transpose-{number}", writes)
    return replace(part, source=copy, transposed=False, home="anywhere")


def _keep(runner: Runner, stage: str, writes: da.Array) -> None:
    if runner.folder:
        make_folder(runner.folder)
    runner.keep(stage, done=writes)


def _in_graph(runs: da.Array) -> da.Array:
    """The same array, with its chunks computed here and put in its graph."""
    chunks = run_here(list(runs.to_delayed(optimize_graph=False)[:, 0]))
    name = f"sent-{runs.name}"
    graph = {(name, k, 0): (partial(_same, chunk),) for k, chunk in enumerate(chunks)}
    return da.Array(graph, name, runs.chunks, meta=np.empty((0, 0), runs.dtype))


def _same(value: Any) -> Any:
    return value


def _persisted(runs: da.Array, cluster: Any) -> da.Array:
    with warnings.catch_warnings():
        # Data in the graph outlives a lost worker, as scattered data would not.
        warnings.filterwarnings("ignore", "Sending large graph")
        return cluster.client.persist(runs, optimize_graph=False)


def survey_of(matrix: da.Array, runner: Runner) -> Survey:
    """One pass, which resumes if the runner has a folder."""
    runs = survey_runs(matrix)
    if runner.folder is None or runs.numblocks[0] == 1:
        steps = [(runs.name, run, 0) for run in range(runs.numblocks[0])]
        return runner.compute(merged(runs, matrix), stage="read", steps=steps)
    make_folder(runner.folder)
    return runner.compute(merged(runner.keep("read", survey=runs)[0].lazy, matrix))


def with_survey(labels: xr.Dataset, matrix: da.Array, survey: Survey, runner: Runner) -> xr.Dataset:
    copies = multiplicities(survey.hashes, matrix, labels.indexes["sample"], runner.compute)
    return surveyed(labels, survey).assign(copies=("sample", copies))
