"""The verb `learn`."""

from collections.abc import Iterable
from contextlib import ExitStack
from typing import Any

import xarray as xr

from daskgraph.options import Between, Covariance, LearnOptions, Method, NodesIn
from daskgraph.pipeline import resuming
from daskgraph.pipeline.grouping import learn_groups
from daskgraph.pipeline.planning import check_room, plan_of
from daskgraph.pipeline.reading import Request, prepare
from daskgraph.result.assembly import assemble
from daskgraph.result.groups import stacked
from daskgraph.result.matrices import with_matrices
from daskgraph.result.provenance import identity
from daskgraph.result.store import (
    group_paths,
    read_network,
    write_groups,
    write_network,
    write_tasks,
)
from daskgraph.runtime.clients import connect
from daskgraph.runtime.runner import Runner
from daskgraph.runtime.scratch import lasting_folder, scratch_runner
from daskgraph.steps.method import find
from daskgraph.stores import Claim, Location, StrPath, as_path, check_target, claim, stamp

WHOLE = ""
"""The name under which a result without groups goes. No group has it."""


def learn(
    data: Any,
    *,
    method: Method = LearnOptions.method,
    regulators: StrPath | Iterable[object] | None = None,
    covariates: Any = None,
    nodes_in: NodesIn | None = None,
    layer: str | None = None,
    names: str | None = None,
    keep_samples: str | Iterable[object] | None = None,
    metadata: Any = None,
    by: Any = None,
    resamples: int | None = None,
    most_variable: int | None = None,
    between: Between = LearnOptions.between,
    covariance: Covariance = LearnOptions.covariance,
    out: StrPath | None = None,
    overwrite: bool = False,
    client: Any = None,
    seed: int = LearnOptions.seed,
    ridge: float | None = None,
    bandwidth: float | None = None,
    features: int | None = None,
    alpha: float | None = None,
    counts: bool | None = None,
    clean: bool = LearnOptions.clean,
) -> xr.Dataset:
    """Learn which nodes are directly related.

    Parameters
    ----------
    data : path-like, AnnData, pandas.DataFrame or array
        Anything that `ingest` takes, or a store that it wrote.
    method : str
        "screened", "linear", "exhaustive", "published", "classical" or "glasso".
    regulators : list of str or path-like, optional
        Names, or a file of them. Only pairs with a regulator are considered.
    covariates : list of str, pandas.DataFrame or path-like, optional
        What to adjust for, such as batch or age: a table indexed by sample name, a file of one, or
        names of columns of `metadata` or of an AnnData's `obs`.
    nodes_in, layer, names, keep_samples, metadata : optional
        As for `ingest`.
    by : str or pandas.Series, optional
        Learn a network for each cell type or condition: the name of a column of `metadata` or of
        an AnnData's `obs`, or labels indexed by sample name. `net.sel(group=name)` is then an
        ordinary result, and `compare` finds the edges that differ.
    resamples : int, optional
        Repeat the ranking in so many random halves of the samples, such as 50. `edges` then gives
        each one's `stability` and, after `refine`, so does `modules`.
    most_variable : int, optional
        Keep only this many nodes, the most variable, and the regulators.
    between : {"nodes", "samples"}
        "samples" makes the samples the nodes, each gene centred first.
    covariance : {"robust", "sample"}
        What `refine` will read: "robust", or the ordinary "sample" covariance.
    out : str or path-like, optional
        A folder or s3:// URL for the result. Repeating an interrupted call resumes it. If this very
        result is there, it is returned, or made again if it is damaged.
    overwrite : bool
        Replace whatever result is in `out`, or unfinished run of other data or options.
    client : Client, Cluster, str or path-like, optional
        A Dask Client or Cluster, a scheduler's address or a scheduler file. By default the active
        client, or else this machine's cores.
    seed : int
        Of the Fourier features, the resamples and the folds of cross-validation.
    ridge : float, optional
        The penalty on the Fourier features; by default tuned for each pair.
    bandwidth : float, optional
        The RBF kernel's width on standardised values; by default a typical distance.
    features : int, optional
        How many Fourier features, an even number.
    alpha : float, optional
        The penalty of "glasso"; by default cross-validated.
    counts : bool, optional
        Whether the values are read counts, from which sequencing depth is taken out. By default
        they are if they look it.
    clean : bool
        With False, no sample is discounted and no value changed. Gaps are still filled.

    Returns
    -------
    xarray.Dataset
        Lazy (node, neighbor) matrices, `score` and `partial_correlation` among them.

    Examples
    --------
    >>> net = dg.learn(dg.simulate(nodes=30).data)
    >>> net["score"].shape
    (30, 30)
    """
    options = LearnOptions(
        method,
        covariance,
        seed,
        ridge,
        bandwidth,
        features,
        alpha,
        counts,
        between,
        most_variable,
        clean,
        resamples,
    )
    request = Request(
        data, regulators, covariates, nodes_in, layer, names, keep_samples, metadata, by
    )
    with ExitStack() as stack:
        work = None
        if out is not None:
            check_target(path := as_path(out), stamp("network"), overwrite)
            work = stack.enter_context(claim(path))
        return _learn(request, options, work, overwrite, client)


def _learn(
    request: Request, options: LearnOptions, work: Claim | None, overwrite: bool, client: Any
) -> xr.Dataset:
    with ExitStack() as stack:
        cluster = stack.enter_context(connect(client, None, work.folder if work else None))
        data, matrix, selection, attributes = prepare(request, options, cluster, work, stack)
        plan = plan_of(data, selection, options)
        if work is None:
            # Two arrays of the result have a row of NaN for each node that is set aside.
            gaps = 8 * (data.sizes["node"] - plan.nodes) * min(plan.nodes, plan.samples)
            runner = stack.enter_context(scratch_runner(cluster, plan.disk + gaps))
        elif not overwrite and (net := resuming.finished_result(work, attributes)):
            return net
        else:
            resuming.check_unfinished(work.folder, attributes, overwrite)
            folder = resuming.checkpointing(work, attributes, (plan.nodes, plan.samples))
            runner = Runner(cluster, stack.enter_context(folder))
        check_room(plan, runner)
        if "group" in data:
            nets = learn_groups(runner, matrix, data, selection, options, attributes)
        else:
            findings = find(runner, matrix, data, selection, options)
            nets = {WHOLE: assemble(runner, findings, data, selection, attributes)}
        if work is None:
            return _detached(runner, nets)
        if not overwrite:
            old = {WHOLE: work.path} | group_paths(work.path)
            nets |= {k: resuming.with_old_refinement(nets[k], old[k]) for k in nets.keys() & old}
        _write(runner, nets, draft := work.draft())
        check_target(work.path, identity(attributes), overwrite)
        work.publish(draft)
    return read_network(work.path)


def _write(
    runner: Runner, nets: dict[str, xr.Dataset], path: Location, private: bool = False
) -> None:
    nets = {name: with_matrices(net) for name, net in nets.items()}
    if WHOLE in nets:
        written = write_network(nets[WHOLE], path, private)
    else:
        written = write_groups(nets, path, private)
    runner.compute(written, stage="write", steps=write_tasks(written))


def _detached(runner: Runner, nets: dict[str, xr.Dataset]) -> xr.Dataset:
    """A result that outlives its run: in memory or, if large, in a folder of this process."""
    if runner.folder is not None:
        _write(runner, nets, path := lasting_folder() / "net.zarr", private=True)
        return read_network(path)
    nets = {name: _in_memory(runner, net) for name, net in nets.items()}
    return nets[WHOLE] if WHOLE in nets else stacked(nets)


def _in_memory(runner: Runner, net: xr.Dataset) -> xr.Dataset:
    lazy = {name: array.data for name, array in net.items() if array.chunks}
    held = zip(lazy, runner.compute(*lazy.values()), strict=True)
    return with_matrices(net.assign({name: net[name].copy(data=data) for name, data in held}))
