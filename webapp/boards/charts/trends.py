"""Every ranked entry's medal rate against its date, its hours and its cost."""

from collections.abc import Callable, Sequence
from typing import Any

from webapp.boards.charts.style import NEUTRAL, Figure, label, marker, percent_axis
from webapp.boards.models import Standing
from webapp.entries.models import Entry, Provenance


def by_date(standings: Sequence[Standing]) -> Figure | None:
    figure = _scatter(
        standings, lambda entry: entry.dated.isoformat(), {"type": "date"}, "%{x|%e %b %Y}"
    )
    if figure is None:
        return None
    days = sorted({each.entry.dated for each in standings})
    if len(days) == 1:  # Plotly would zoom in to milliseconds
        figure["layout"]["xaxis"] |= {"tickvals": [days[0].isoformat()], "tickformat": "%e %b %Y"}
    records: list[Standing] = []
    for standing in sorted(standings, key=lambda each: (each.entry.dated, -each.any_medal)):
        if not records or standing.any_medal > records[-1].any_medal:
            records.append(standing)
    best_so_far = {
        "type": "scatter",
        "mode": "lines",
        "name": "Best so far",
        "x": [*(each.entry.dated.isoformat() for each in records), days[-1].isoformat()],
        "y": [each.any_medal for each in [*records, records[-1]]],
        "line": {"shape": "hv", "color": NEUTRAL, "width": 2},
        "hoverinfo": "skip",
    }
    figure["data"].insert(0, best_so_far)
    return figure


def by_hours(standings: Sequence[Standing]) -> Figure | None:
    axis = {"title": {"text": "Hours allowed for each run"}, "rangemode": "tozero"}
    return _scatter(standings, lambda entry: entry.hours, axis, "%{x:.3~g} h")


def by_cost(standings: Sequence[Standing]) -> Figure | None:
    axis = {"title": {"text": "Model cost of a run"}, "tickprefix": "$", "rangemode": "tozero"}
    return _scatter(standings, lambda entry: entry.cost_usd, axis, "$%{x:,.2f}")


def _scatter(
    standings: Sequence[Standing],
    get_x: Callable[[Entry], Any],
    x_axis: dict[str, Any],
    x_format: str,
) -> Figure | None:
    """An entry that lacks the value is left out, never drawn at zero."""
    traces = []
    for series, (provenance, name) in enumerate(Provenance.choices):
        known = [
            each
            for each in standings
            if each.entry.provenance == provenance and get_x(each.entry) is not None
        ]
        if known:
            traces.append(
                {
                    "type": "scatter",
                    "mode": "markers",
                    "name": name,
                    "x": [get_x(each.entry) for each in known],
                    "y": [each.any_medal for each in known],
                    "text": [label(each.entry.marked_name) for each in known],
                    "marker": {**marker(series), "opacity": 0.85},
                    "cliponaxis": False,
                    "hovertemplate": f"<b>%{{text}}</b><br>%{{y:.1f}}%, {x_format}<extra></extra>",
                }
            )
    legend = {"orientation": "h", "y": 1.02, "yanchor": "bottom"}
    layout = {
        "xaxis": x_axis,
        "yaxis": percent_axis("Any medal"),
        "showlegend": True,
        "legend": legend,
    }
    return {"data": traces, "layout": layout} if traces else None
