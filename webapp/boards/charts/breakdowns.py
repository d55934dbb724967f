"""Where an entry's medals come from: by competition, and by groups of competitions."""

import statistics
from collections.abc import Sequence

from webapp.boards.charts.style import Figure, label, marker, named_axis, percent_axis
from webapp.boards.comparison import Comparison
from webapp.boards.models import CompetitionStanding
from webapp.competitions.models import CompetitionVersion, Complexity
from webapp.entries.models import Entry

# One hue that deepens, which reads on either background and without colour vision.
HEAT_SCALE = [[0, "rgba(128,140,160,0.13)"], [0.01, "rgba(47,125,225,0.2)"], [1, "rgb(31,111,214)"]]
CELL_PIXELS = 13
ROW_PIXELS = 22


def heat_map(entries: Sequence[Entry], versions: Sequence[CompetitionVersion]) -> Figure:
    """The share of each entry's runs that won a medal. The easiest competitions come first."""
    found = CompetitionStanding.objects.filter(entry__in=entries, version__in=versions)
    columns = ("entry_id", "version_id", "medals", "runs")
    tallies = {(entry, version): (m, n) for entry, version, m, n in found.values_list(*columns)}
    rate = {key: 100 * medals / runs for key, (medals, runs) in tallies.items()}
    versions = sorted(versions, key=lambda v: -sum(rate.get((e.pk, v.pk), 0) for e in entries))

    def hover(entry: Entry, version: CompetitionVersion) -> str:
        medals, runs = tallies.get((entry.pk, version.pk), (0, 0))
        return f"<b>{label(entry.name)}</b><br>{label(str(version))}<br>{medals} of {runs} runs"

    trace = {
        "type": "heatmap",
        "z": [[rate.get((entry.pk, version.pk)) for version in versions] for entry in entries],
        "text": [[hover(entry, version) for version in versions] for entry in entries],
        "hoverinfo": "text",
        "colorscale": HEAT_SCALE,
        "zmin": 0,
        "zmax": 100,
        "xgap": 1,
        "ygap": 1,
        "colorbar": {"ticksuffix": "%", "thickness": 10, "outlinewidth": 0},
    }
    plain = {"showgrid": False, "zeroline": False, "ticks": ""}
    small = {"tickangle": -90 if len(versions) > 25 else -35, "tickfont": {"size": 10}}
    layout = {
        "xaxis": {**named_axis([each.competition_id for each in versions]), **plain, **small},
        "yaxis": {**named_axis([each.name for each in entries]), **plain, "autorange": "reversed"},
        "height": 230 + ROW_PIXELS * max(len(entries), 4),
    }
    min_width = 280 + max(CELL_PIXELS * len(versions) * 5 // 6, 200)
    return {"data": [trace], "layout": layout, "minWidth": min_width}


def rates_by_group(comparison: Comparison, field: str) -> Figure | None:
    """By the competitions' `category` or `complexity`. None when they all share one."""
    groups: dict[str, list[list[float]]] = {}
    for row in comparison.competitions:
        name = getattr(row.version.competition, field) or "other"
        groups.setdefault(name, []).append([cell.rate for cell in row.cells])
    if len(groups) < 2:
        return None
    order = {name: position for position, name in enumerate(Complexity.values)}
    names = sorted(groups, key=lambda name: (order.get(name, len(order)), -len(groups[name]), name))
    count = len(comparison.standings)
    traces = [
        {
            "type": "scatter",
            "mode": "markers",
            "name": label(standing.entry.name),
            "x": [statistics.fmean(rates[series] for rates in groups[name]) for name in names],
            # Spread a little, so that equal rates do not hide each other.
            "y": [row + 0.5 * ((series + 0.5) / count - 0.5) for row in range(len(names))],
            "marker": marker(series),
            "cliponaxis": False,
            "hovertemplate": "%{x:.1f}%",
        }
        for series, standing in enumerate(comparison.standings)
    ]
    titles = [f"{name[0].upper()}{name[1:]} ({len(groups[name])})" for name in names]
    bands = [
        {"type": "rect", "xref": "paper", "x0": 0, "x1": 1, "y0": row - 0.5, "y1": row + 0.5}
        | {"fillcolor": "rgba(128,140,160,0.1)", "line": {"width": 0}, "layer": "below"}
        for row in range(0, len(names), 2)
    ]
    layout = {
        "xaxis": {**percent_axis("Any medal"), "range": [-2, 102]},
        "yaxis": {
            **named_axis(titles),
            "range": [len(names) - 0.5, -0.5],
            "showgrid": False,
            "zeroline": False,
        },
        "shapes": bands,
        "height": max(110 + 36 * len(names), 270),
        "showlegend": True,
    }
    return {"data": traces, "layout": layout, "minWidth": 520}
