"""The Bokeh figure that page.js fills with nodes, edges and labels."""

from typing import Any

from bokeh.embed import json_item
from bokeh.models import (
    ColumnDataSource,
    HoverTool,
    PanTool,
    Range1d,
    SaveTool,
    TapTool,
    WheelZoomTool,
    ZoomInTool,
    ZoomOutTool,
)
from bokeh.plotting import figure
from bokeh.resources import Resources


def bokeh_scripts() -> list[str]:
    return Resources("inline", components=["bokeh"], log_level="warn").js_raw


def empty_figure() -> Any:
    plot: Any = figure(
        name="plot",
        tools=[],
        x_range=Range1d(),
        y_range=Range1d(),
        x_axis_type=None,
        y_axis_type=None,
        sizing_mode="stretch_both",
        outline_line_color=None,
        min_border=0,
    )
    _draw(plot.segment, "edges", "x0 y0 x1 y1 line_color line_width line_alpha")
    dots = _draw(plot.scatter, "nodes", "x y size marker fill_color", line_color="white")
    dots.data_source.data.update(name=[], about=[])
    dots.nonselection_glyph = None
    _draw(
        plot.text,
        "labels",
        "x y text y_offset",
        text_align="center",
        text_font_size="11px",
        text_color="#1c2733",
        background_fill_color="white",
        background_fill_alpha=0.7,
    )
    wheel = WheelZoomTool(modifiers="ctrl", maintain_focus=False)
    hover = HoverTool(renderers=[dots], tooltips="<b>@name</b><br>@about", visible=False)
    tap = TapTool(renderers=[dots], visible=False)
    zooms = ZoomInTool(factor=0.3), ZoomOutTool(factor=0.3)
    plot.add_tools(PanTool(), wheel, *zooms, SaveTool(filename="network"), hover, tap)
    plot.toolbar.update(logo=None, active_scroll=wheel)
    return json_item(plot)


def _draw(glyph: Any, name: str, columns: str, **style: Any) -> Any:
    """A glyph whose properties `columns` come from the columns of those names in a new source."""
    source = ColumnDataSource({column: [] for column in columns.split()}, name=name)
    return glyph(**{column: column for column in columns.split()}, source=source, **style)
