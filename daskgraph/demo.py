"""The whole product on one simulated network, beside ordinary partial correlation."""

from typing import Any

import pandas as pd
import xarray as xr

from daskgraph.evaluation.metrics import score
from daskgraph.evaluation.simulation import simulate
from daskgraph.pipeline.learning import learn
from daskgraph.pipeline.refining import refine
from daskgraph.pipeline.results import edges

NODES, SAMPLES, MODULES, OUTLIERS = 120, 400, 6, 0.1


def demo(client: Any, seed: int) -> tuple[xr.Dataset, str]:
    """Simulate, learn and refine, and say how that went."""
    data, truth = simulate(
        nodes=NODES, samples=SAMPLES, modules=MODULES, outliers=OUTLIERS, seed=seed
    )
    net = refine(learn(data, client=client), components=MODULES, client=client)
    ordinary = learn(data, method="classical", client=client)
    accuracy = pd.DataFrame(
        {"daskgraph": score(net, truth), "ordinary partial correlation": score(ordinary, truth)}
    ).T.set_axis(["average precision", "AUC"], axis=1)
    true = set(map(frozenset, truth[["source", "target"]].to_numpy()))
    fitted = set(map(frozenset, edges(net, refined=True)[["source", "target"]].to_numpy()))
    return net, (
        f"Simulated {NODES} nodes in {MODULES} modules, with {len(true)} nonlinear edges and "
        f"{SAMPLES} samples, about {OUTLIERS:.0%} of them noise.\n\n"
        f"{accuracy.to_string(float_format='{:.3f}'.format)}\n\n"
        f"learn dropped {int((net['sample_weight'] == 0).sum())} samples. refine gave "
        f"{int(net['component'].max()) + 1} components with {len(fitted)} edges, "
        f"{len(fitted & true)} of them true."
    )
