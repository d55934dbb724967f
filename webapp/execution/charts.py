"""An attempt's load against time."""

from collections.abc import Sequence
from typing import NamedTuple

from webapp.boards.charts.style import COLOURS, Figure, time_axis
from webapp.workers.models import Sample

MEASURES = (  # the title, the sample's field and its unit
    ("CPUs in use", "cpus", ""),
    ("Memory", "memory_mb", " MiB"),
    ("GPU load", "gpu_percent", "%"),
    ("GPU memory", "gpu_memory_mb", " MiB"),
)


class Chart(NamedTuple):
    id: str
    title: str
    figure: Figure


def load_charts(samples: Sequence[Sample]) -> list[Chart]:
    if len(samples) < 2:
        return []
    x_axis, seconds = time_axis(samples[-1].at_s)
    charts = []
    for title, field, field_unit in MEASURES:
        values = [getattr(sample, field) for sample in samples]
        if all(value is None for value in values):
            continue
        is_large = field_unit == " MiB" and any(value and value >= 1024 for value in values)
        unit, scale = (" GiB", 1024) if is_large else (field_unit, 1)
        trace = {
            "type": "scatter",
            "mode": "lines",
            "x": [round(sample.at_s / seconds, 4) for sample in samples],
            "y": [None if value is None else round(value / scale, 4) for value in values],
            "line": {"color": COLOURS[0], "width": 2},
            "fill": "tozeroy",
            "fillcolor": f"{COLOURS[0]}22",
            "hovertemplate": f"%{{y:.3~g}}{unit}<extra></extra>",
        }
        y_axis = {"rangemode": "tozero", "ticksuffix": unit, "exponentformat": "none"}
        layout = {"xaxis": x_axis, "yaxis": y_axis, "height": 220}
        charts.append(Chart(f"load-{field}", title, {"data": [trace], "layout": layout}))
    return charts
