"""Learn which variables are directly related.

net = daskgraph.learn("expression.tsv", regulators="tfs.txt", out="net.zarr")
net = daskgraph.refine(net, components=12)
daskgraph.edges(net, fdr=0.05)
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from daskgraph.api import *  # noqa: F403
    from daskgraph.api import __version__ as __version__
else:

    def __getattr__(name: str) -> Any:
        """The libraries take a second to import, so that waits for the first use of a name."""
        api = import_module("daskgraph.api")
        if name in (*api.__all__, "__all__", "__version__"):
            return getattr(api, name)
        if name in globals():  # A submodule that has just come in with the others.
            return globals()[name]
        raise AttributeError(f"module 'daskgraph' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __getattr__("__all__")
