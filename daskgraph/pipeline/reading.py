"""The verb `ingest`, and the input of `learn`."""

import hashlib
import json
from collections.abc import Collection, Iterable, Sequence
from contextlib import ExitStack
from typing import Any, NamedTuple

import dask.array as da
import numpy as np
import xarray as xr

from daskgraph.data import matrices
from daskgraph.data.between import between_samples, centred
from daskgraph.data.covariates import design_of, read_covariates, read_metadata, sample_clues
from daskgraph.data.files import SourceFile, is_path, paths_of, versions
from daskgraph.data.groups import check_groups_feasible, fingerprint_of, groups_of
from daskgraph.data.limits import check_feasible, check_size
from daskgraph.data.matrices import Matrix, run_height, stored_values
from daskgraph.data.regulators import absence_notes, find_regulators, read_regulators
from daskgraph.data.selection import Selection, are_counts, copy_notes, select
from daskgraph.data.sources import Source, is_ours, open_source
from daskgraph.data.store import open_data, write_data
from daskgraph.data.summary import data_lines
from daskgraph.errors import InputError
from daskgraph.listing import headed
from daskgraph.options import LearnOptions, NodesIn
from daskgraph.pipeline.staging import (
    can_read,
    checkpoints,
    measured,
    staged,
    survey_of,
    with_survey,
)
from daskgraph.result import summary
from daskgraph.result.provenance import provenance
from daskgraph.runtime.clients import connect
from daskgraph.runtime.progress import say
from daskgraph.runtime.runner import Runner
from daskgraph.runtime.workers import Cluster
from daskgraph.stores import (
    Claim,
    StrPath,
    as_path,
    check_target,
    claim,
    describe_unfinished,
    read_attributes,
    shown,
    stamp,
)
from daskgraph.stores.marks import MARK, RELEASE

COUNTS = (
    "read as raw counts, and normalised for depth and variance; "
    "counts=False (--no-counts) turns that off"
)


def ingest(
    source: Any,
    out: StrPath,
    *,
    nodes_in: NodesIn | None = None,
    layer: str | None = None,
    names: str | None = None,
    keep_samples: str | Iterable[object] | None = None,
    metadata: Any = None,
    overwrite: bool = False,
    client: Any = None,
) -> xr.Dataset:
    """Write a table or an array to a chunked, checksummed zarr store, and open that lazily.

    Parameters
    ----------
    source : path-like, list of path-like, AnnData, pandas.DataFrame or array
        The path or URL of a text table, spreadsheet, Parquet, GCT, GEO series matrix, h5ad, loom,
        10x or zarr; a list or glob of those, which are joined by the nodes' names; an AnnData,
        DataFrame or DataArray; or a NumPy, SciPy sparse or Dask array.
    out : str or path-like
        The store's folder, or an s3:// URL. Sparse data stays sparse there.
    nodes_in : {"rows", "columns"}, optional
        Whether the nodes are the "rows" or the "columns". In memory they are the columns unless
        told. A file whose format and names do not show which is refused.
    layer : str, optional
        Which matrix, if there are several: a layer of an AnnData (or "raw") or loom file, a
        variable of an xarray store, a sheet, or a 10x feature type.
    names : str, optional
        The column of the table, or of an AnnData's `var`, that names the nodes.
    keep_samples : list of str or str, optional
        The names of the samples to use, or a regular expression found in them.
    metadata : pandas.DataFrame or path-like, optional
        A table of samples, or a file of one, whose columns `covariates` may name.
    overwrite : bool
        Replace a store that holds other data.
    client : Client, Cluster, str or path-like, optional
        A Dask Client or Cluster, a scheduler's address or a scheduler file, whose workers can write
        to `out`. By default the active client if they can, or else this machine's cores.

    Returns
    -------
    xarray.Dataset
        The lazy, dense `values(sample, node)`, with statistics of each node and sample.

    Examples
    --------
    >>> data = dg.ingest(dg.simulate(nodes=30, samples=100).data, "data.zarr")
    >>> data["values"].shape
    (100, 30)
    """
    check_target(path := as_path(out), stamp("data"), overwrite)
    request = Request(source, None, None, nodes_in, layer, names, keep_samples, metadata)
    with ExitStack() as stack:
        labels, parts = _opened(request, stack)
        work = stack.enter_context(claim(path))
        cluster = stack.enter_context(connect(client, None, client and work.folder))
        if client is None and not can_read(cluster, SourceFile.at(work.folder / MARK, path)):
            cluster = None
        parts = measured(parts, Runner(cluster))
        runner = _runner(request, parts, cluster, work, stack)
        survey = survey_of(matrix := staged(parts, runner, stack), runner)
        data = with_survey(labels, matrix, survey, runner)
        check_target(path, stamp("data") | {"fingerprint": data.attrs["fingerprint"]}, overwrite)
        entries = survey.most_entries(run_height(parts)) if _is_sparse(parts) else None
        runner.compute(write_data(data, matrix, entries, draft := work.draft()), stage="write")
        work.publish(draft)
    _tell(data.attrs["notes"])
    return open_data(path)


def describe(
    source: StrPath | Sequence[StrPath],
    nodes_in: NodesIn | None = None,
    layer: str | None = None,
    *,
    names: str | None = None,
    keep_samples: str | Iterable[object] | None = None,
    metadata: Any = None,
) -> str:
    """Say how an input is read, how far an unfinished run got, or what a result holds.

    Parameters
    ----------
    source : path-like or list of path-like
        Files that `ingest` takes, or a store.
    nodes_in, layer, names, keep_samples, metadata : optional
        As for `ingest`.

    Returns
    -------
    str
        What `daskgraph info` prints.

    Examples
    --------
    >>> dg.simulate(nodes=30, samples=100).data.to_csv("table.csv")
    >>> "100 samples" in dg.describe("table.csv", nodes_in="columns")
    True
    """
    path, *others = paths_of(source) or [as_path(source)]  # type: ignore[arg-type]
    is_data = others or read_attributes(path).get("daskgraph_kind") == "data"
    if not is_data and (is_ours(path) or describe_unfinished(path)):
        return summary.describe(path)
    request = Request(source, None, None, nodes_in, layer, names, keep_samples, metadata)
    with ExitStack() as stack:
        data, _ = read(request, _opened(request, stack), None, None, stack)
    return headed(f"{len(others) + 1:,} files" if others else shown(path), data_lines(data))


class Request(NamedTuple):
    """The input of `learn`, as the user gave it."""

    data: Any
    regulators: StrPath | Iterable[object] | None
    covariates: Any
    nodes_in: NodesIn | None
    layer: str | None
    names: str | None
    keep_samples: str | Iterable[object] | None
    metadata: Any
    by: Any = None


class Input(NamedTuple):
    """What the steps of `learn` start from."""

    data: xr.Dataset
    """The labels, the annotations and the survey, in memory. `attrs["sparse"]` is of `matrix`."""
    matrix: da.Array
    """Samples x all nodes, in runs of one height: float64 arrays, or canonical CSR arrays."""
    selection: Selection
    attributes: dict[str, Any]
    """Of the result."""


def prepare(
    request: Request,
    options: LearnOptions,
    cluster: Cluster | None,
    work: Claim | None,
    stack: ExitStack,
    reader: Any = None,
) -> Input:
    """Read and check the input, and choose the nodes. The matrix lasts as long as the `stack`.

    `reader` takes the place of `read`. If it gives no matrix, the selection is an estimate.
    """
    readings, table = read_regulators(request.regulators), read_covariates(request.covariates)
    clues = {name for names in readings for name in names}
    source = _opened(request, stack, clues, sample_clues(table))
    if options.between == "nodes":
        check_size(source.labels)
    elif readings:
        raise InputError("regulators are genes, and between='samples' has no genes as nodes.")
    elif request.by is not None:
        raise InputError("by splits the samples, and between='samples' relates them. Give one.")
    nodes, notes = source.labels.indexes["node"], list(source.labels.attrs["notes"])
    listed = is_regulator = design = None
    if readings:
        listed, is_regulator = find_regulators(readings, is_path(request.regulators), source.labels)
        notes += absence_notes(listed, source.labels, is_regulator)
    if table is not None:
        design = design_of(table, source.labels)
        check_size(source.labels, design.columns.shape[1])
        notes += design.notes
    if request.by is not None:
        groups, left_out = groups_of(request.by, source.labels, design and design.columns)
        notes += left_out
    data, matrix = (reader or read)(request, source, cluster, work, stack)
    if options.counts and data.attrs["negative"]:
        raise InputError("counts is set, but the data has negative values. Leave it out.")
    if options.counts is None and data.attrs["counts"] and options.method != "classical":
        notes.append(COUNTS)
    compute = Runner(cluster).compute
    selection = select(data, is_regulator, design and design.columns, options, matrix, compute)
    fingerprint, covariates = data.attrs["fingerprint"], design and design.fingerprint
    if options.between == "samples":
        notes.append(f"samples compared on {len(selection.order):,} of {len(nodes):,} genes")
        runner = Runner(cluster, work.draft() if work else None)
        labels, parts = between_samples(data, matrix, selection)
        matrix = centred(staged(parts, runner, stack), data, selection, are_counts(data, options))
        data = with_survey(labels, matrix, survey_of(matrix, Runner(cluster)), runner)
        check_size(data := data.assign_attrs(sparse=False))
        selection = select(data, None, None, LearnOptions())
    check_feasible(data, selection, options)
    if matrix is not None:
        notes += copy_notes(data, selection.status == "ok")
    _tell(notes)
    neighbors = data.indexes["node"][selection.is_neighbor]
    attributes = provenance(options, fingerprint, listed, neighbors, covariates, notes)
    if request.by is not None:
        data, attributes["groups"] = data.assign(group=("sample", groups)), fingerprint_of(groups)
        check_groups_feasible(data, selection, options)
    return Input(data, matrix, selection, attributes)


def _opened(
    request: Request, stack: ExitStack, nodes: Collection[str] = (), samples: Collection[str] = ()
) -> Source:
    metadata = read_metadata(request.metadata)
    choices = request.nodes_in, request.layer, request.names, request.keep_samples, metadata
    return open_source(request.data, stack, *choices, nodes, [*samples, *sample_clues(metadata)])


def read(
    request: Request, source: Source, cluster: Cluster | None, work: Claim | None, stack: ExitStack
) -> tuple[xr.Dataset, da.Array]:
    """The survey and the runs. A data store that is used whole has its survey, and fingerprint."""
    labels, parts = source.labels, measured(source.parts, Runner(cluster))
    runner, store = _runner(request, parts, cluster, work, stack), data_store(request, labels)
    matrix = staged(parts, runner, stack)
    if store is not None and "copies" in store:
        data = store.drop_vars("values").assign(labels).assign_attrs(labels.attrs)
    else:
        data = with_survey(labels, matrix, survey_of(matrix, runner), runner)
    if store is not None:
        data.attrs["fingerprint"] = store.attrs["fingerprint"]
    return data.assign_attrs(sparse=_is_sparse(parts)), matrix


def data_store(request: Request, labels: xr.Dataset) -> xr.Dataset | None:
    """The store that `ingest` wrote, if the request is for that and `labels` are all its own."""
    if len(paths := paths_of(request.data)) != 1 or not is_ours(paths[0]):
        return None
    store = open_data(paths[0])
    return store if all(store.indexes[k].equals(v) for k, v in labels.indexes.items()) else None


def _is_sparse(parts: list[Matrix]) -> bool:
    return any(part.is_sparse for part in parts)


def _runner(
    request: Request,
    parts: list[Matrix],
    cluster: Cluster | None,
    work: Claim | None,
    stack: ExitStack,
) -> Runner:
    """Its folder is named after all that decides the runs, so no change meets old checkpoints."""
    if work is None:
        return Runner(cluster)
    found, token = [versions(path) for path in paths_of(request.data)], None
    if found and all(found) and stored_values(parts) > matrices.SINGLE_RUN_VALUES:
        shapes = [(part.transposed, len(part.rows), len(part.columns)) for part in parts]
        facts = found, request.layer, request.names, shapes, run_height(parts), RELEASE
        digest = hashlib.sha256(json.dumps(facts).encode())
        for part in parts:
            digest.update(np.concatenate([part.rows, part.columns]).tobytes())
        token = digest.hexdigest()[:16]
    return Runner(cluster, stack.enter_context(checkpoints(work, token)))


def _tell(notes: Iterable[str]) -> None:
    for note in notes:
        say(f"Input: {note}")
