"""The report: one HTML file that holds its own data, styles and scripts."""

from importlib.resources import files

import xarray as xr

from daskgraph.errors import InputError
from daskgraph.listing import amount
from daskgraph.stores import Location, shown
from daskgraph.views.edges import Choice
from daskgraph.views.replacing import replacing
from daskgraph.views.report.contents import contents_of


def write_report(
    net: xr.Dataset, path: Location, choice: Choice, title: str, overwrite: bool
) -> None:
    from jinja2 import Environment, StrictUndefined

    from daskgraph.views.report.figure import bokeh_scripts, empty_figure

    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"Cannot write a report to {shown(path)}. Name a file that ends in .html.")
    jinja = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    jinja.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    jinja.filters |= {"amount": amount, "number": "{:,}".format}
    template, style, script = (
        (files(__name__) / f"page.{kind}").read_text("utf-8") for kind in ("html", "css", "js")
    )
    with replacing(path, overwrite) as new:
        page = jinja.from_string(template).render(
            contents_of(net, choice),
            title=title,
            style=style,
            figure=empty_figure(),
            scripts=[*bokeh_scripts(), script],
        )
        new.write_text(page, "utf-8")
