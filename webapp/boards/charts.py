"""Plotly figures, as the JSON that static/charts.js draws."""

import html
import textwrap
from collections.abc import Sequence
from typing import Any

from webapp.boards.selectors import Curve

MAX_CURVES = 8
# Okabe and Ito's colours, which stay apart under colour blindness; the markers differ too.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#8b8b8b", "#a6761d")
MARKERS = ("circle", "square", "diamond", "triangle-up", "x", "star", "cross", "triangle-down")
LABEL_WIDTH = 40


def pass_at_k_chart(curves: Sequence[Curve]) -> dict[str, Any] | None:
    """Each line is solid up to half its number of runs, where the paper stops, then dashed."""
    if not curves:
        return None
    traces = []
    for number, curve in enumerate(curves[:MAX_CURVES]):
        ks = list(range(1, len(curve.values) + 1))
        solid = max(len(ks) // 2, 1)
        line = {"color": COLOURS[number], "width": 2}
        shared = {"type": "scatter", "name": _plain_label(curve.label), "legendgroup": str(number)}
        unnamed = {"showlegend": False, "hoverinfo": "skip", "mode": "lines"}
        traces += [
            {**shared, **unnamed, "x": ks[:solid], "y": curve.values[:solid], "line": line},
            {
                **shared,
                **unnamed,
                "x": ks[solid - 1 :],
                "y": curve.values[solid - 1 :],
                "line": {**line, "dash": "dash"},
            },
            {
                **shared,
                "mode": "markers",
                "x": ks,
                "y": curve.values,
                "marker": {"color": COLOURS[number], "symbol": MARKERS[number], "size": 9},
                "hovertemplate": "pass@%{x}: %{y:.1f}%",
                "hoverlabel": {"namelength": -1},
            },
        ]
    largest_k = max(len(curve.values) for curve in curves[:MAX_CURVES])
    layout = {
        "xaxis": {
            "title": {"text": "Tries per competition (k)"},
            "dtick": max(1, largest_k // 10),
            "range": [0.75, largest_k + 0.25],
        },
        "yaxis": {
            "title": {"text": "Competitions with a medal"},
            "ticksuffix": "%",
            "range": [-4, 104],
        },
        "showlegend": True,
    }
    return {"data": traces, "layout": layout}


def _plain_label(text: str) -> str:
    """Plotly reads labels as a subset of HTML, links included."""
    return "<br>".join(html.escape(line, quote=False) for line in textwrap.wrap(text, LABEL_WIDTH))
