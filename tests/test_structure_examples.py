"""The examples of structured graphs run."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

pytestmark = pytest.mark.long

EXAMPLES = Path(__file__).parents[1] / "examples"


def run(folder, name, *arguments):
    line = [sys.executable, EXAMPLES / f"{name}.py", *arguments]
    printed = subprocess.run(line, cwd=folder, check=True, capture_output=True, text=True).stdout
    assert (folder / f"{name}.png").read_bytes().startswith(b"\x89PNG")
    return printed.splitlines()


def test_the_authors_f_scores_are_met(tmp_path):
    scores = np.array([line.split()[-4:] for line in run(tmp_path, "structures")[2:]], float)
    assert scores.shape == (4, 4)
    assert (scores[:, ::2] >= scores[:, 1::2]).all()


def test_animals_of_a_kind_share_a_component(tmp_path):
    rng = np.random.default_rng(0)
    features = (rng.random((100, 5)) < 0.4).repeat(4, 1) ^ (rng.random((100, 20)) < 0.1)
    names = [kind + number for kind in "abcde" for number in "1234"]
    pd.DataFrame(features * 1, columns=names).to_csv(tmp_path / "table.tsv", sep="\t")
    assert ", ".join(sorted(run(tmp_path, "animals", "table.tsv"))) == ", ".join(names)
