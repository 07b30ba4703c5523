"""Headless Chromium with no network."""

import os
import shutil
from contextlib import contextmanager

from selenium import webdriver
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.select import Select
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

    def __init__(self, session, path, address=""):
        self.session, self.downloads = session, path.with_suffix("")
        saving = {"behavior": "allow", "downloadPath": str(self.downloads)}
        session.execute_cdp_cmd("Browser.setDownloadBehavior", saving)
        clipboard = {"permissions": ["clipboardReadWrite", "clipboardSanitizedWrite"]}
        session.execute_cdp_cmd("Browser.grantPermissions", clipboard)
        session.get("about:blank")
        session.get(path.as_uri() + address)
        self.settle()

    def run(self, script, *arguments):
        return self.session.execute_script(script, *arguments)

    def wait(self, condition):
        return WebDriverWait(self.session, 60, 0.02).until(lambda _: condition())

    def settle(self):
        """Until the page shows what its address says."""
        self.wait(lambda: self.run("return document.body.dataset.shown === location.hash"))

    def find(self, selector):
        return self.session.find_element("css selector", selector)

    def text(self, selector):
        return self.find(selector).text

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map(e => e.textContent)"
        return self.run(script, selector)

    def click(self, selector):
        self.find(selector).click()
        self.settle()

    def choose(self, menu, value):
        Select(self.find(f"select[name={menu}]")).select_by_value(value)

    def column(self, field, table="#table"):
        return self.texts(f"{table} .tabulator-cell[tabulator-field={field}]")

    def pairs(self):
        return list(zip(self.column("source"), self.column("target"), strict=True))

    def search(self, text):
        self.find("#search").clear()
        self.find("#search").send_keys(text)
        self.settle()

    def go_to(self, name):
        self.search(name + Keys.ENTER)

    def drawn(self, field, parts="node"):
        script = "return picture.cy.$(arguments[0]).map(part => part.data(arguments[1]))"
        return self.run(script, parts, field)

    def click_dot(self, label):
        script = """
            const dot = picture.cy.nodes().filter(dot => dot.data("label") === arguments[0]);
            const { x, y } = document.querySelector("#plot").getBoundingClientRect();
            return [x + dot.renderedPosition("x"), y + dot.renderedPosition("y")];
        """
        mouse, before = webdriver.ActionChains(self.session), self.session.current_url
        mouse.w3c_actions.pointer_action.move_to_location(*self.run(script, label))
        mouse.click().perform()
        self.wait(lambda: self.session.current_url != before)
        self.settle()

    def download(self, button="#table [name='Download CSV']"):
        shutil.rmtree(self.downloads, ignore_errors=True)
        self.find(button).click()
        return self.wait(lambda: [*self.downloads.glob("*.csv"), *self.downloads.glob("*.png")])[0]

    def clipboard(self):
        return self.run("return navigator.clipboard.readText()")

    def copied(self, button):
        self.run("return navigator.clipboard.writeText('')")
        self.find(f"#table [name='{button}']").click()
        return self.wait(self.clipboard)

    def complaints(self):
        return [line for line in self.session.get_log("browser") if line["level"] != "INFO"]
