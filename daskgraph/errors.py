"""What daskgraph raises and warns about. Each message gives the value, the rule and the remedy."""

import warnings
from importlib import import_module
from typing import Any


class DaskgraphError(Exception):
    """A failure whose message is all that a user needs."""


class InputError(DaskgraphError, ValueError):
    """The data or an option cannot be used."""


class StoreError(DaskgraphError):
    """A store is missing or damaged, or writing it would destroy something."""


class ClusterError(DaskgraphError):
    """The cluster cannot be reached or cannot do the work."""


class ConvergenceWarning(UserWarning):
    """A solver stopped at its iteration cap."""


def warn_unless_converged(converged: bool, solver: str) -> None:
    if not converged:
        message = f"{solver} stopped at its iteration cap, so the result is approximate."
        warnings.warn(message, ConvergenceWarning, stacklevel=3)


def optional(module: str, purpose: str) -> Any:
    """A library that not every user needs. If it is missing, say how to install it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        package = module.partition(".")[0].replace("_", "-")
        raise DaskgraphError(f"{purpose} needs {package}. Run: pip install {package}") from error
