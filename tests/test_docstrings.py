"""Every public function describes its parameters, and has an example that runs."""

import doctest
import inspect
import re

import matplotlib.pyplot as plt
import pytest

import daskgraph as dg

PUBLIC = [
    function
    for module in (dg, dg.plot)
    for name in module.__all__
    if inspect.isfunction(function := getattr(module, name))
]


@pytest.mark.parametrize("function", PUBLIC, ids=lambda function: function.__name__)
def test_example(function, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    [example] = doctest.DocTestFinder().find(function, globs={"dg": dg})
    failed, attempted = doctest.DocTestRunner().run(example)
    plt.close("all")
    assert attempted
    assert not failed


def test_plan_takes_what_learn_does():
    learn, plan = (dict(inspect.signature(verb).parameters) for verb in (dg.learn, dg.plan))
    del learn["client"]
    assert plan == learn


def test_parameters_are_described():
    for function in set(PUBLIC) - {dg.plan}:
        entries = re.findall(r"^(\w[\w, ]*)(?: : .*)?$", inspect.getdoc(function), re.MULTILINE)
        assert inspect.signature(function).parameters.keys() <= set(", ".join(entries).split(", "))
