"""What every chart shares."""

import html
import textwrap
from typing import Any

Figure = dict[str, Any]

# Okabe and Ito's colours, which stay apart under colour blindness; the markers differ too.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#8b8b8b", "#a6761d")
MARKERS = ("circle", "square", "diamond", "triangle-up", "x", "star", "cross", "triangle-down")
MAX_SERIES = len(COLOURS)
NEUTRAL = "#8b8f98"
METALS = {"gold": "#d9a00b", "silver": "#98a0ab", "bronze": "#b06a35", "median": NEUTRAL}
LABEL_CHARACTERS = 32


def label(text: str) -> str:
    """Plotly reads text as a subset of HTML, links included, so users' text is escaped."""
    lines = textwrap.wrap(text, LABEL_CHARACTERS)
    return "<br>".join(html.escape(line, quote=False) for line in lines)


def short_label(text: str) -> str:
    """On one line, for an axis."""
    clipped = text if len(text) <= LABEL_CHARACTERS else f"{text[: LABEL_CHARACTERS - 1]}…"
    return html.escape(clipped, quote=False)


def marker(series: int, size: int = 9) -> dict[str, Any]:
    return {"color": COLOURS[series], "symbol": MARKERS[series], "size": size}


def percent_axis(title: str) -> dict[str, Any]:
    return {"title": {"text": title}, "ticksuffix": "%", "rangemode": "tozero"}


def named_axis(names: list[str]) -> dict[str, Any]:
    """Positions are numbers, since Plotly would merge two categories of the same name."""
    return {"tickvals": list(range(len(names))), "ticktext": list(map(short_label, names))}
