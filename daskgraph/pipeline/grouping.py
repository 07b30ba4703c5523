"""`learn(by=...)`: from one input to a result for each group of its samples."""

from typing import Any

import dask.array as da
import numpy as np
import xarray as xr

from daskgraph.data.annotations import annotation_variables, annotations_of
from daskgraph.data.groups import members_of, selection_within
from daskgraph.data.selection import Selection
from daskgraph.options import LearnOptions
from daskgraph.pipeline.staging import survey_of, with_survey
from daskgraph.result.assembly import assemble, in_input_order
from daskgraph.result.schema import variables
from daskgraph.runtime.runner import Runner
from daskgraph.steps.groups import Group, counting_noise, find_in_groups, split
from daskgraph.steps.method import Findings


def learn_groups(
    runner: Runner,
    matrix: da.Array,
    data: xr.Dataset,
    nodes: Selection,
    options: LearnOptions,
    attributes: dict[str, Any],
) -> dict[str, xr.Dataset]:
    """The stored variables of each group in `data["group"]`."""
    members, groups = members_of(data["group"].to_numpy()), {}
    parts = split(runner, matrix, data.attrs["sparse"], list(members.values()))
    for k, ((name, samples), part) in enumerate(zip(members.items(), parts, strict=True)):
        own, labels = runner.within(f"group-{k}"), data.isel(sample=samples)
        survey = with_survey(labels, part, survey_of(part, own), own).assign_attrs(data.attrs)
        groups[name] = Group(own, part, survey, selection_within(nodes, name, samples, survey))
    findings = find_in_groups(list(groups.values()), nodes, options)
    return {
        name: _assembled(group, found, attributes | {"group": name})
        for (name, group), found in zip(groups.items(), findings, strict=True)
    }


def _assembled(group: Group, found: Findings, attributes: dict[str, Any]) -> xr.Dataset:
    """With what `compare` needs: degrees of freedom, possible donors, and the genes' depth."""
    net = assemble(group.runner, found, group.survey, group.nodes, attributes)
    net.attrs["chosen"]["degrees"] = found.values.degrees
    columns = annotations_of(group.survey)
    repeats = [name for name, column in columns.items() if 2 * column.nunique() < len(column)]
    net = net.assign(annotation_variables(columns[repeats]))
    if found.data.depth is None:
        return net
    noise = counting_noise(group.runner, found)
    arrays = {
        "mean_count": group.survey["mean"].to_numpy(),
        "noise_share": in_input_order(noise, group.nodes.order, net.sizes["node"], np.nan),
    }
    return net.assign(variables(arrays))
