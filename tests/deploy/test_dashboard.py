import re
import shutil
import sys
from pathlib import Path

import pytest
import requests
from selenium import webdriver

import daskgraph as dg

from .hosts import PATIENCE, ROOT, eventually

DRAWN = """
const models = [...(window.Bokeh?.documents[0]?.all_models ?? [])];
return models.flatMap(model => [...(model.data?.name ?? [])]).filter(name => name.includes?.("."));
"""


@pytest.fixture
def browser():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    options.page_load_strategy = "eager"
    flags = """--headless --no-sandbox --disable-gpu --disable-dev-shm-usage --no-first-run
        --disable-background-networking --disable-component-update --window-size=1400,800"""
    for flag in flags.split():
        options.add_argument(flag)
    service = webdriver.ChromeService(shutil.which("chromedriver"))
    with webdriver.Chrome(options, service) as browser:
        yield browser


def page(address):
    response = requests.get(address, timeout=PATIENCE)
    response.raise_for_status()
    return response.text


def metrics(address):
    return set(re.findall(r"^# TYPE (\w+)", page(f"{address}/metrics"), re.MULTILINE))


def test_a_run_shows_its_stages_in_a_browser_and_serves_the_guides_metrics(site, browser):
    """The run would take minutes, and ends with the test."""
    data = dg.simulate(nodes=1000, samples=400).data
    data.rename_axis("sample").to_csv(site.folder / "data.tsv", sep="\t")
    flags = "learn data.tsv --nodes-in=columns --method=exhaustive --out=net.zarr --workers=1"
    program = Path(sys.executable).with_name("daskgraph")
    learning = site.start("learn", program, *flags.split(), cwd=site.folder)

    def during_the_run(condition):
        found = eventually(lambda: learning.poll() is not None or condition())
        assert learning.poll() is None
        return found

    link = during_the_run(lambda: re.search(r"Dashboard: (\S+)/status", site.log("learn")))[1]
    browser.get(f"{link}/status")
    during_the_run(lambda: any(name.startswith("pairs.") for name in browser.execute_script(DRAWN)))

    # Not json/identity.json: Dask answers that with an error whenever a task has just ended.
    (port,) = re.findall(r"/proxy/(\d+)/", page(f"{link}/info/main/workers.html"))
    served = metrics(link) | metrics(f"http://127.0.0.1:{port}")
    named = set(re.findall(r"\bdask_\w+", (ROOT / "docs/guides/monitoring.md").read_text()))
    assert named
    assert named <= served
