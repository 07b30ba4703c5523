"""What daskgraph raises and warns about. Each message gives the value, the rule and the remedy."""

import warnings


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
