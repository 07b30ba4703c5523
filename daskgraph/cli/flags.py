"""Flags that several commands share."""

import logging
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Annotated, Any

from typer import Argument, Option

from daskgraph.errors import InputError
from daskgraph.options import NodesIn

Network = Annotated[str, Argument(help="The folder or s3:// URL that `learn` wrote.")]
Group = Annotated[str | None, Option(help="Which group's network, if `learn` had --by.")]
Orientation = Annotated[
    NodesIn | None, Option(help="Where the genes are. Needed if the file's names do not show it.")
]
Layer = Annotated[
    str | None, Option(help="Which matrix: a layer of an h5ad or loom file, a sheet or a variable.")
]
Names = Annotated[
    str | None, Option(help="The column of the table, or of an h5ad's var, that names the genes.")
]
KeepSamples = Annotated[
    str | None, Option(help="Use only these samples: a regular expression, or names as in a,b,c.")
]
Metadata = Annotated[
    str | None, Option(help="A table of samples, whose columns --covariates and --by may name.")
]
Overwrite = Annotated[
    bool, Option("--overwrite", help="Replace a store that was made from other data or options.")
]
Workers = Annotated[
    int | None,
    Option(
        help="Start a local cluster of this many one-core workers, with a dashboard. "
        "By default all cores work, without one."
    ),
]
Scheduler = Annotated[
    str | None, Option(help="Join a running cluster, by address or scheduler file.")
]
PerformanceReport = Annotated[
    str | None,
    Option(help="Save Dask's performance report to this HTML file. Starts a cluster if need be."),
]


def loaded(path: str, group: str | None, refined: bool = True) -> Any:
    """The result at `path`, or that of one of its groups."""
    from daskgraph.pipeline.storing import load
    from daskgraph.result.groups import group_of

    net = load(path, refined=refined)
    return net if group is None else group_of(net, group)


@contextmanager
def cluster(workers: int | None, scheduler: str | None, report: str | None = None) -> Iterator[Any]:
    """What to pass as `client`, with progress shown meanwhile."""
    from daskgraph.runtime.clients import client_of, local_cluster, reporting
    from daskgraph.runtime.cores import cores
    from daskgraph.runtime.progress import show_progress
    from daskgraph.stores import as_path

    if workers is not None and scheduler is not None:
        raise InputError("--workers starts a cluster and --scheduler joins one. Give one of them.")
    logging.getLogger("distributed.client").disabled = True  # It repeats our errors, at length.
    with ExitStack() as stack:
        client: Any = scheduler
        if report is not None and workers is None:
            client = stack.enter_context(client_of(scheduler))
            workers = cores() if client is None else None
        if workers is not None:
            client = stack.enter_context(local_cluster(workers))
            print(f"Dashboard: {client.dashboard_link}", file=sys.stderr, flush=True)
        if report is not None:
            stack.enter_context(reporting(client, as_path(report)))
        stack.enter_context(show_progress())
        yield client
