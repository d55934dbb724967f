from collections.abc import Iterable

from webapp.boards.charts.style import COLOURS, Figure, label, marker, percent_axis, time_axis
from webapp.boards.timelines import Timeline


def timeline_chart(timelines: Iterable[Timeline | None]) -> Figure | None:
    """An entry without a timeline keeps its place, so that colours match the other charts'."""
    drawn = [(series, each) for series, each in enumerate(timelines) if each]
    if not drawn:
        return None
    x_axis, seconds = time_axis(max(each.until_s for _, each in drawn))
    traces = []
    for series, timeline in drawn:
        points = [*timeline.corners, (timeline.until_s, timeline.corners[-1][1])]
        sizes = [0] * len(timeline.corners) + [9]
        traces.append(
            {
                "type": "scatter",
                "mode": "lines+markers",
                "name": label(timeline.label),
                "x": [at_s / seconds for at_s, _ in points],
                "y": [rate for _, rate in points],
                "line": {"shape": "hv", "color": COLOURS[series], "width": 2},
                "marker": {**marker(series), "size": sizes, "opacity": 1},
                "cliponaxis": False,
                "hovertemplate": "%{x:.3~g}: %{y:.1f}%",
            }
        )
    y_axis = percent_axis("Any medal")
    if not any(rate for _, each in drawn for _, rate in each.corners):
        y_axis["range"] = [0, 100]
    return {"data": traces, "layout": {"xaxis": x_axis, "yaxis": y_axis, "showlegend": True}}
