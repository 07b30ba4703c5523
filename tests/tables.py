"""A small table with awkward names, and how the tests read one back."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.testing import assert_array_equal

import daskgraph as dg

NAMES = ["nan", "NA", "007", "mt:CoI", "a&b", "<b>", "=1+1", "two words", "é", 'a,"b"']


def awkward_table():
    values = np.random.default_rng(0).normal(size=(12, len(NAMES))).round(8)
    values[3, 4] = np.nan
    return pd.DataFrame(values, pd.Index([f"{k:05}" for k in range(12)], name="sample"), NAMES)


def ingested(source, **options):
    with tempfile.TemporaryDirectory() as folder:
        return dg.ingest(source, Path(folder, "data.zarr"), **options)["values"].to_pandas()


def assert_same_table(found, table):
    assert (list(found.index), list(found.columns)) == (list(table.index), list(table.columns))
    assert_array_equal(found, table)
