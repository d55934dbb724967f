from typing import Any

from benchmark.contamination.correlation import FLOOR
from webapp.boards.charts.style import MEDAL_COLOURS, NEUTRAL, Figure, axis_title, label, marker
from webapp.contamination.analysis import Analysis, Point

HOVER = "<b>%{text}</b><br>Familiarity %{x:.4f}<br>Normalised score %{y:.3f}<extra></extra>"


def familiarity_chart(analysis: Analysis) -> Figure | None:
    points = analysis.points
    if not points:
        return None
    groups = {
        "Competition": [point for point in points if not point.version.known_issue],
        "With a known issue": [point for point in points if point.version.known_issue],
    }
    traces = [
        _markers(name, group, series)
        for series, (name, group) in enumerate(groups.items())
        if group
    ]
    if fit := analysis.correlation:
        ends = [extreme(point.familiarity for point in points) for extreme in (min, max)]
        traces.append(
            {
                "type": "scatter",
                "mode": "lines",
                "name": "Fitted line",
                "x": ends,
                "y": [fit.intercept + fit.slope * end for end in ends],
                # Dashed where its slope could well be chance.
                "line": {"color": NEUTRAL, "width": 2, "dash": "solid" if fit.is_clear else "dash"},
                "hoverinfo": "skip",
            }
        )
    top = max(1, *(point.score for point in points))
    layout = {
        "xaxis": {"title": axis_title("Familiarity")},
        "yaxis": {"title": axis_title("Normalised score"), "range": [FLOOR - 0.05, top + 0.1]},
        "shapes": [
            _horizontal_line(0, "Sample", NEUTRAL),
            _horizontal_line(1, "Gold", MEDAL_COLOURS["gold"]),
        ],
        "showlegend": True,
        "legend": {"orientation": "h", "y": 1.02, "yanchor": "bottom"},
    }
    return {"data": traces, "layout": layout}


def _markers(name: str, points: list[Point], series: int) -> dict[str, Any]:
    return {
        "type": "scatter",
        "mode": "markers",
        "name": name,
        "x": [point.familiarity for point in points],
        "y": [point.score for point in points],
        "text": [label(point.version.competition.title) for point in points],
        "marker": {**marker(series), "opacity": 0.85},
        "cliponaxis": False,
        "hovertemplate": HOVER,
    }


def _horizontal_line(height: float, name: str, colour: str) -> dict[str, Any]:
    return {
        "type": "line",
        "opacity": 1,
        "xref": "paper",
        "x0": 0,
        "x1": 1,
        "y0": height,
        "y1": height,
        "line": {"color": colour, "width": 1},
        "label": {"text": name, "textposition": "start", "yanchor": "bottom"},
    }
