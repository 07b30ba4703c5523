"""The `daskgraph` command: parse, call, print.

Help is instant because nothing here imports the numerical libraries until a command runs.
"""

import gc
import sys
import warnings
from importlib import import_module
from typing import Annotated

import typer
from typer import Option

from daskgraph.cli import learning, reading, refining, results, study
from daskgraph.errors import DaskgraphError

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for command in (
    reading.ingest,
    learning.learn,
    refining.refine,
    study.compare,
    study.modules,
    study.associate,
    study.profiles,
    study.preservation,
    results.export,
    results.report,
    reading.info,
    results.demo,
):
    app.command()(command)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib import metadata

        print(metadata.version("daskgraph"))
        raise typer.Exit


@app.callback()
def daskgraph(
    version: Annotated[
        bool, Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Learn which variables, such as genes, are directly related.

    \b
    See it work:
      daskgraph demo

    \b
    From an expression matrix to edges and modules:
      daskgraph learn expression.tsv --regulators tfs.txt --out net.zarr
      daskgraph refine net.zarr --components 12
      daskgraph export net.zarr edges.tsv
      daskgraph report net.zarr report.html
    """


def main() -> None:
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"
    if sys.argv[1:] and not {"--help", "--version"} & set(sys.argv):
        gc.disable()  # Or the collector walks every imported module, again and again and at exit.
        import_module("daskgraph.api")
        gc.freeze()
        gc.enable()
    try:
        app()
    except (DaskgraphError, OSError) as error:
        sys.exit(f"Error: {error}")
