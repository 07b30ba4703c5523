"""Headless Chromium with no network."""

import os
import shutil
from contextlib import contextmanager

from selenium import webdriver
from selenium.webdriver.support.wait import WebDriverWait

FLAGS = (
    "--headless",
    "--window-size=1440,950",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND",
)


@contextmanager
def chromium():
    browser, driver = shutil.which("chromium"), shutil.which("chromedriver")
    assert browser, "Install chromium."
    assert driver, "Install chromedriver."
    options = webdriver.ChromeOptions()
    options.binary_location = browser
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    for flag in (*FLAGS, *["--no-sandbox"] * (os.geteuid() == 0)):
        options.add_argument(flag)
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as session:
        session.set_network_conditions(offline=True, latency=0, throughput=0)
        yield session


class Page:
    """A report, as its reader meets it."""

    def __init__(self, session, path):
        self.session = session
        session.get(path.as_uri())
        self.wait(lambda: self.text("#caption") != "Network")

    def wait(self, condition):
        WebDriverWait(self.session, 60, 0.05).until(lambda _: condition())

    def find(self, selector):
        return self.session.find_element("css selector", selector)

    def text(self, selector):
        return self.find(selector).text

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map(e => e.textContent)"
        return self.session.execute_script(script, selector)

    def pairs(self):
        names = self.texts("tbody .node")
        return list(zip(names[::2], names[1::2], strict=True))

    def search(self, text):
        self.find("#search").clear()
        self.find("#search").send_keys(text)

    def drawn(self, source, column):
        script = "return Bokeh.documents[0].get_model_by_name(arguments[0]).data[arguments[1]]"
        return self.session.execute_script(script, source, column)

    def click_dot(self, name):
        script = """
            const plot = Bokeh.documents[0].get_model_by_name("plot");
            const { data } = Bokeh.documents[0].get_model_by_name("nodes");
            const share = (axis) => {
                const { start, end } = plot[axis + "_range"];
                return (data[axis][data.name.indexOf(arguments[0])] - start) / (end - start);
            };
            const { x, y } = document.querySelector("#plot").getBoundingClientRect();
            return [x + share("x") * plot.inner_width, y + (1 - share("y")) * plot.inner_height];
        """
        mouse = webdriver.ActionChains(self.session)
        mouse.w3c_actions.pointer_action.move_to_location(
            *self.session.execute_script(script, name)
        )
        mouse.click().perform()

    def complaints(self):
        return [line for line in self.session.get_log("browser") if line["level"] != "INFO"]
