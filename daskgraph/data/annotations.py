"""The names of an input's samples and nodes, and what else it says of them, as a Dataset."""

import numpy as np
import pandas as pd
import xarray as xr

from daskgraph.data.names import symbols_of
from daskgraph.data.tables import Table

_KINDS = {"sample": "annotation", "node": "alias"}


def labels_of(table: Table) -> xr.Dataset:
    """The names, annotations and notes of a table with a row for each node."""
    names = {"sample": table.columns.to_numpy(object), "node": table.rows.to_numpy(object)}
    variables = annotation_variables(table.column_info)
    variables |= annotation_variables(table.row_info, "node")
    if (symbols := symbols_of(table)) is not None:
        variables["symbol"] = xr.Variable("node", symbols)
    return xr.Dataset(variables, names, {"notes": list(table.notes)})


def annotation_variables(frame: pd.DataFrame, dim: str = "sample") -> dict[str, xr.Variable]:
    """Numbers stay numbers, and all else becomes text that is empty where it was missing."""
    variables: dict[str, xr.Variable] = {}
    kind = _KINDS[dim]
    for place, (name, column) in enumerate(frame.items()):
        if pd.api.types.is_any_real_numeric_dtype(column):
            cells = column.to_numpy(np.float64, na_value=np.nan)
        else:
            codes, levels = column.factorize()  # So that a million cells share a few strings.
            cells = np.append(levels.astype(str).to_numpy(object), "")[codes]
        attributes = {kind: str(name), "categorical": column.dtype == "category"}
        variables[f"{kind}_{place}"] = xr.Variable(dim, cells, attributes)
    return variables


def annotations_of(data: xr.Dataset, dim: str = "sample") -> pd.DataFrame:
    """The inverse: the samples' annotations, or the nodes' other names."""
    columns = {}
    for array in (array for array in data.values() if _KINDS[dim] in array.attrs):
        cells = array.to_numpy().astype(float if array.dtype.kind == "f" else object)
        categorical = array.dtype.kind != "f" and array.attrs.get("categorical", True)
        columns[array.attrs[_KINDS[dim]]] = pd.Categorical(cells) if categorical else cells
    return pd.DataFrame(columns, data.indexes[dim])
