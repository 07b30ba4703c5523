"""The verb `ingest`, and the input of `learn`."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import xarray as xr

from daskgraph.data.arrays import only_layer
from daskgraph.data.between import between_samples
from daskgraph.data.covariates import (
    design_of,
    read_covariates,
    read_metadata,
    sample_clues,
    with_metadata,
)
from daskgraph.data.files import is_path
from daskgraph.data.limits import check_feasible, check_size
from daskgraph.data.regulators import absence_notes, find_regulators, read_regulators
from daskgraph.data.selection import Selection, are_counts, copy_notes, select
from daskgraph.data.sources import is_ours, open_source
from daskgraph.data.store import write_data
from daskgraph.data.summary import data_lines
from daskgraph.data.survey import annotation_variables, annotations_of, survey_of, surveyed
from daskgraph.data.tables import Table
from daskgraph.errors import InputError
from daskgraph.listing import headed
from daskgraph.options import LearnOptions, NodesIn
from daskgraph.result import summary
from daskgraph.result.provenance import provenance
from daskgraph.runtime.progress import say
from daskgraph.stores import (
    StrPath,
    as_path,
    check_target,
    describe_unfinished,
    open_store,
    publishing,
    read_attributes,
    shown,
    stamp,
)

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
) -> xr.Dataset:
    """Write a table or an array to a chunked, checksummed zarr store, and open that lazily.

    Args:
        source: The path or URL of a text table, spreadsheet, Parquet, GCT, GEO series matrix, h5ad,
            loom, 10x or zarr; an AnnData, DataFrame or DataArray; or a NumPy, SciPy sparse or
            Dask array.
        out: The store's folder, or an s3:// URL.
        nodes_in: Whether the nodes are the "rows" or the "columns". In memory they are the columns
            unless told. A file whose format and names do not show which is refused.
        layer: Which matrix, if there are several: a layer of an AnnData (or "raw") or loom file, a
            variable of an xarray store, a sheet, or a 10x feature type.
        names: The column of the table, or of an AnnData's `var`, that names the nodes.
        keep_samples: The names of the samples to use, or a regular expression found in them.
        metadata: A table of samples, or a file of one, whose columns `covariates` may name.
        overwrite: Replace a store that holds other data.
    """
    path = as_path(out)
    check_target(path, stamp("data"), overwrite)
    request = Request(source, None, None, nodes_in, layer, names, keep_samples, metadata)
    with _opened(request) as table, publishing(path) as new:
        write_data(table, new)
        fingerprint = read_attributes(new)["fingerprint"]
        check_target(path, stamp("data") | {"fingerprint": fingerprint}, overwrite)
    _tell(table.notes)
    return open_store(path, "data")


def describe(
    source: StrPath,
    nodes_in: NodesIn | None = None,
    layer: str | None = None,
    *,
    names: str | None = None,
    keep_samples: str | Iterable[object] | None = None,
    metadata: Any = None,
) -> str:
    """What `info` prints of an input, ingested or not, an unfinished run or a result."""
    path = as_path(source)
    if read_attributes(path).get("daskgraph_kind") == "data":
        return headed(shown(path), data_lines(surveyed(open_store(path, "data"))))
    if is_ours(path) or describe_unfinished(path):
        return summary.describe(path)
    with _opened(
        Request(path, None, None, nodes_in, layer, names, keep_samples, metadata)
    ) as table:
        return headed(shown(path), data_lines(survey_of(table)))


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

    @property
    def as_stored(self) -> bool:
        """Whether a data store would be used as it is, and not written anew."""
        return self.names is None and self.keep_samples is None


def prepare(
    request: Request, options: LearnOptions, scratch: Path
) -> tuple[xr.Dataset, Selection, dict[str, Any]]:
    """The checked data store, the nodes that take part, and the attributes of their result."""
    readings, table = read_regulators(request.regulators), read_covariates(request.covariates)
    clues = {name for names in readings for name in names}
    data = _ingested(request, clues, sample_clues(table), scratch)
    if options.between == "nodes":
        check_size(data)
    elif readings:
        raise InputError("regulators are genes, and between='samples' has no genes as nodes.")
    nodes, notes = data.indexes["node"], list(data.attrs.get("notes", ()))
    listed = is_regulator = design = None
    if readings:
        listed, is_regulator = find_regulators(readings, is_path(request.regulators), data)
        notes += absence_notes(listed, data, is_regulator)
    if table is not None:
        design = design_of(table, data)
        check_size(data, design.columns.shape[1])
        notes += design.notes
    selection = select(data, is_regulator, design and design.columns, options)
    if options.counts and data.attrs["negative"]:
        raise InputError("counts is set, but the data has negative values. Leave it out.")
    if options.counts is None and data.attrs["counts"] and options.method != "classical":
        notes.append(COUNTS)
    fingerprint, covariates = data.attrs["fingerprint"], design and design.fingerprint
    if options.between == "samples":
        notes.append(f"samples compared on {len(selection.order):,} of {len(nodes):,} genes")
        write_data(between_samples(data, selection, are_counts(data, options)), scratch / "turned")
        check_size(data := open_store(scratch / "turned", "data"))
        selection = select(data, None, None, LearnOptions())
    check_feasible(data, selection, options)
    notes += copy_notes(data, selection.status == "ok")
    _tell(notes)
    neighbors = data.indexes["node"][selection.is_neighbor]
    return data, selection, provenance(options, fingerprint, listed, neighbors, covariates, notes)


def _ingested(
    request: Request, nodes: Collection[str], samples: Collection[str], scratch: Path
) -> xr.Dataset:
    if request.as_stored and is_path(request.data) and is_ours(path := as_path(request.data)):
        only_layer([], request.layer, needed=False)
        data = surveyed(open_store(path, "data"))
        if (metadata := read_metadata(request.metadata)) is not None:
            joined = with_metadata(annotations_of(data), metadata, data.indexes["sample"])
            data = data.assign(annotation_variables(joined))
        return data
    with _opened(request, nodes, samples) as table:
        write_data(table, scratch / "data")
    return open_store(scratch / "data", "data")


@contextmanager
def _opened(
    request: Request, nodes: Collection[str] = (), samples: Collection[str] = ()
) -> Iterator[Table]:
    metadata = read_metadata(request.metadata)
    clues, choices = (
        (nodes, [*samples, *sample_clues(metadata)]),
        (request.names, request.keep_samples),
    )
    with open_source(request.data, request.nodes_in, request.layer, *clues, *choices) as table:
        if metadata is not None:
            table = replace(
                table, column_info=with_metadata(table.column_info, metadata, table.columns)
            )
        yield table


def _tell(notes: Iterable[str]) -> None:
    for note in notes:
        say(f"Input: {note}")
