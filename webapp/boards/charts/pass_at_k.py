from collections.abc import Sequence

from webapp.boards.charts.style import COLOURS, MAX_SERIES, Figure, label, marker, percent_axis
from webapp.boards.curves import Curve


def pass_at_k_chart(curves: Sequence[Curve]) -> Figure | None:
    """Each line is solid up to half its number of runs, where the paper stops, then dashed."""
    curves = curves[:MAX_SERIES]
    if not curves:
        return None
    traces = []
    for series, curve in enumerate(curves):
        ks, values = list(range(1, len(curve.values) + 1)), curve.values
        solid = max(len(ks) // 2, 1)
        line = {"color": COLOURS[series], "width": 2}
        shared = {"type": "scatter", "name": label(curve.label), "legendgroup": str(series)}
        stroke = {**shared, "showlegend": False, "hoverinfo": "skip", "mode": "lines"}
        dashed = {**line, "dash": "dash"}
        traces += [
            {**stroke, "x": ks[:solid], "y": values[:solid], "line": line},
            {**stroke, "x": ks[solid - 1 :], "y": values[solid - 1 :], "line": dashed},
            {
                **shared,
                "mode": "markers",
                "x": ks,
                "y": values,
                "marker": marker(series, size=9 if len(ks) < 15 else 6),
                "cliponaxis": False,
                "hovertemplate": "pass@%{x}: %{y:.1f}%",
            },
        ]
    largest_k = max(len(curve.values) for curve in curves)
    x_axis = {
        "title": {"text": "Tries per competition (k)"},
        "dtick": max(1, largest_k // 10),
        "range": [0.75, largest_k + 0.25],
    }
    y_axis = percent_axis("Competitions with a medal")
    if not any(any(curve.values) for curve in curves):
        y_axis["range"] = [0, 100]
    return {"data": traces, "layout": {"xaxis": x_axis, "yaxis": y_axis, "showlegend": True}}
