import json
from pathlib import Path

import pytest
from hypothesis import settings

import daskgraph as dg

FIXTURES = Path(__file__).parent / "fixtures"

settings.register_profile("quick", max_examples=60, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def r_answers():
    """Frozen by fixtures/freeze.R."""
    return json.loads((FIXTURES / "r_answers.json").read_text())


@pytest.fixture(scope="session")
def simulation():
    """Enough nodes that the screen has to choose, with both kinds of contamination."""
    return dg.simulate(nodes=120, samples=200, modules=4, outliers=0.05, bad_values=0.01, seed=1)


@pytest.fixture(scope="session")
def data(simulation):
    return simulation.data


@pytest.fixture(scope="session")
def regulators(simulation):
    return sorted(set(simulation.truth["source"]))


@pytest.fixture(scope="session")
def net(data):
    return dg.learn(data)


@pytest.fixture(scope="session")
def directed(data, regulators):
    return dg.learn(data, regulators=regulators)


@pytest.fixture(scope="session")
def small():
    return dg.simulate(nodes=12, samples=120, modules=2, seed=2).data
