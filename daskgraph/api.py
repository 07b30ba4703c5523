"""The public names."""

from importlib.metadata import version

from daskgraph.errors import (
    ClusterError,
    ConvergenceWarning,
    DaskgraphError,
    InputError,
    StoreError,
)
from daskgraph.evaluation.metrics import score
from daskgraph.evaluation.simulation import simulate
from daskgraph.pipeline.comparing import compare
from daskgraph.pipeline.learning import learn
from daskgraph.pipeline.planning import plan
from daskgraph.pipeline.reading import describe, ingest
from daskgraph.pipeline.refining import refine
from daskgraph.pipeline.results import (
    edges,
    export,
    nodes,
    repairs,
    report,
    samples,
    to_anndata,
    to_networkx,
    to_sparse,
)
from daskgraph.pipeline.storing import load, save
from daskgraph.pipeline.study import associate, modules, preservation, profiles
from daskgraph.runtime.progress import show_progress
from daskgraph.views import plots as plot

__version__ = version("daskgraph")
__all__ = [
    "ClusterError",
    "ConvergenceWarning",
    "DaskgraphError",
    "InputError",
    "StoreError",
    "associate",
    "compare",
    "describe",
    "edges",
    "export",
    "ingest",
    "learn",
    "load",
    "modules",
    "nodes",
    "plan",
    "plot",
    "preservation",
    "profiles",
    "refine",
    "repairs",
    "report",
    "samples",
    "save",
    "score",
    "show_progress",
    "simulate",
    "to_anndata",
    "to_networkx",
    "to_sparse",
]
