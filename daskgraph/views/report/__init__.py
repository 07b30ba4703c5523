"""The report: one HTML file that holds its own data, styles and scripts."""

import hashlib
from base64 import b64encode
from collections.abc import Callable
from importlib.resources import files
from typing import Any

from daskgraph.errors import InputError
from daskgraph.listing import amount
from daskgraph.stores import Location, shown
from daskgraph.views.replacing import replacing

STYLES = ("vendor/tabulator_simple.min.css", "page.css")
SCRIPTS = (
    *("vendor/tabulator.min.js", "vendor/cytoscape.min.js"),
    *("table.js", "picture.js", "search.js", "views.js", "page.js"),
)
LICENCES = ("vendor/tabulator.LICENSE", "vendor/cytoscape.LICENSE")


def write_report(
    contents: Callable[[], dict[str, Any]], path: Location, title: str, overwrite: bool
) -> None:
    """`contents` gives the template's variables, and is called once `path` is known to be free."""
    from jinja2 import Environment, StrictUndefined

    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"Cannot write a report to {shown(path)}. Name a file that ends in .html.")
    jinja = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    jinja.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    jinja.filters |= {"amount": amount, "number": "{:,}".format}
    script = _read(*SCRIPTS)
    with replacing(path, overwrite) as new:
        page = jinja.from_string(_read("page.html")).render(
            contents(),
            title=title,
            style=_read(*STYLES),
            licences=_read(*LICENCES),
            script=script,
            script_hash=b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        )
        new.write_text(page, "utf-8")


def _read(*names: str) -> str:
    return "\n".join((files(__name__) / name).read_text("utf-8") for name in names)
