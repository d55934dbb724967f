"""Labelled points, scored against labelled boxes."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from graders.aligned import Aligned
from graders.metrics.detection.box_lists import LABEL
from graders.metrics.detection.pairing import Detections, match_greedily, pairs_within_groups
from graders.registry import metric

if TYPE_CHECKING:
    from graders.metrics.detection.pairing import Indices


@metric(
    "point-in-box-f1",
    lower_is_better=False,
    predicted={
        "name": "boxes",
        "fields": [LABEL, "x", "y"],
        "optional": True,
        "finite": False,
        "upstream_single_spaces": True,
    },
    truth={"name": "boxes", "fields": [LABEL, "x", "y", "width", "height"], "optional": True},
)
def point_in_box_f1(rows: Aligned) -> float:
    """F1 over all rows, where each box in turn takes the first free point strictly inside it."""
    detections = Detections.of(rows)
    hits = len(match_greedily(_points_inside(detections)))
    points = int(rows.predicted.to_series().struct.field(LABEL).list.len().sum())
    return 2 * hits / (detections.truth.height + points)


def _points_inside(detections: Detections) -> Iterator[tuple[Indices, Indices]]:
    boxes, points = detections.truth, detections.predicted
    corners = boxes.select("x", "y").to_numpy()
    far_corners = corners + boxes.select("width", "height").to_numpy()
    places = points.select("x", "y").to_numpy()
    for box, point in pairs_within_groups(boxes, points):
        place = places[point]
        inside = ((corners[box] < place) & (place < far_corners[box])).all(axis=1)
        yield box[inside], point[inside]
