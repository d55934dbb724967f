"""Metrics over upright boxes, and over points scored against them, pooled over all rows."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from graders.aligned import Aligned
from graders.lazy import Booleans, Floats, Indices, np, pl
from graders.metrics.detection.box_lists import CORNERS, LABEL
from graders.metrics.detection.pairing import Detections, match_greedily, pairs_within_groups
from graders.registry import metric

_SCORED_BOXES = {"name": "boxes", "fields": [LABEL, "confidence", *CORNERS], "blank": True}


@metric(
    "box-map-101",
    lower_is_better=False,
    perfect=lambda options: None if options["first_box_unreachable"] else 1.0,
    predicted=_SCORED_BOXES | {"optional": True},
    truth={"name": "boxes", "fields": [LABEL, *CORNERS], "optional": True},
)
def box_map_101(
    rows: Aligned,
    *,
    iou: float = 0.5,
    max_detections: int = 100,
    corners_as_sizes: bool = False,
    first_box_unreachable: bool = False,
) -> float:
    """Mean average precision of boxes, interpolated at 101 recalls: 1 is best and 0 is worst.

    A hit needs IoU ≥ `iou`. The last two options reproduce mistakes that published scores depend
    on. With `first_box_unreachable`, the perfect score depends on the answers.
    """
    detections = Detections.from_rows(rows)
    truth = reachable = detections.truth
    if first_box_unreachable:
        reachable = truth.filter(pl.col("position") > 0)
    top = detections.predicted.filter(pl.int_range(pl.len()).over("group") < max_detections)
    ranked = _with_hits(
        top, reachable, lambda overlap: overlap >= iou, corners_as_sizes=corners_as_sizes
    ).sort("confidence", descending=True, maintain_order=True)
    true_counts = np.bincount(truth[LABEL].to_numpy())
    total = sum(
        _interpolated_precision(of_label["hit"].to_numpy(), true_counts[of_label[LABEL][0]])
        for of_label in ranked.partition_by(LABEL)
    )
    return total / detections.label_count


@metric(
    "box-map-padded", lower_is_better=False, perfect=1, predicted=_SCORED_BOXES, truth=_SCORED_BOXES
)
def box_map_padded(rows: Aligned, *, iou: float = 0.5) -> float:
    """Mean average precision of boxes, not interpolated: 1 is best and 0 is worst.

    A hit needs IoU > `iou`. At confidence 0, each missed box is added as a hit, and each row that
    has the label on neither side as a miss.
    """
    detections = Detections.from_rows(rows)
    matched = _with_hits(detections.predicted, detections.truth, lambda overlap: overlap > iou)
    total = 0.0
    for label in range(detections.label_count):
        truth = detections.truth.filter(pl.col(LABEL) == label)
        predicted = matched.filter(pl.col(LABEL) == label)
        hits = predicted["hit"].to_numpy()
        missed = truth.height - int(hits.sum())
        absent = rows.keys.height - pl.concat([truth["row"], predicted["row"]]).n_unique()
        total += _stepwise_precision(
            np.concatenate([hits, np.ones(missed, dtype=bool), np.zeros(absent, dtype=bool)]),
            np.concatenate([predicted["confidence"].to_numpy(), np.zeros(missed + absent)]),
        )
    return total / detections.label_count


@metric(
    "point-in-box-f1",
    lower_is_better=False,
    perfect=1,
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
    """F1 of points in boxes, over all rows: 1 is best and 0 is worst.

    Each box in turn takes the first free point that lies strictly inside it.
    """
    detections = Detections.from_rows(rows)
    hits = len(match_greedily(_points_inside(detections)))
    points = int(rows.predicted.to_series().struct.field(LABEL).list.len().sum())
    return 2 * hits / (detections.truth.height + points)


def _with_hits(
    predicted: pl.DataFrame,
    truth: pl.DataFrame,
    is_enough: Callable[[Floats], Booleans],
    *,
    corners_as_sizes: bool = False,
) -> pl.DataFrame:
    """Add `hit`: each prediction in turn takes the free true box that it overlaps most."""
    guesses = _edges_and_areas(predicted, corners_as_sizes=corners_as_sizes)
    targets = _edges_and_areas(truth, corners_as_sizes=corners_as_sizes)

    def candidates() -> Iterator[tuple[Indices, Indices]]:
        for guess, target in pairs_within_groups(predicted, truth):
            overlap = _iou(guesses[:, guess], targets[:, target])
            close = np.flatnonzero(is_enough(overlap))
            order = close[np.lexsort((-overlap[close], guess[close]))]
            yield guess[order], target[order]

    hits = np.zeros(predicted.height, dtype=bool)
    hits[match_greedily(candidates())] = True
    return predicted.with_columns(hit=pl.Series(hits))


def _edges_and_areas(boxes: pl.DataFrame, *, corners_as_sizes: bool) -> Floats:
    left, top, right, bottom = boxes.select(CORNERS).to_numpy().T
    if corners_as_sizes:
        return np.stack([left, top, left + right, top + bottom, right * bottom])
    return np.stack([left, top, right, bottom, (right - left) * (bottom - top)])


def _iou(first: Floats, second: Floats) -> Floats:
    sides = np.minimum(first[2:4], second[2:4]) - np.maximum(first[:2], second[:2])
    shared = np.maximum(sides, 0).prod(axis=0)
    union = first[4] + second[4] - shared
    return np.where(union > 0, shared / union, 0.0)


def _interpolated_precision(ranked_hits: Booleans, true_count: int) -> float:
    found = np.cumsum(ranked_hits)
    precision = found / np.arange(1, len(found) + 1)
    best_from_here = np.append(np.maximum.accumulate(precision[::-1])[::-1], 0.0)
    # As products, ten of the recalls lie just above j / 100, and published scores rely on that.
    recalls = np.arange(101) * 0.01
    return float(best_from_here[np.searchsorted(found / true_count, recalls)].mean())


def _stepwise_precision(hits: Booleans, confidence: Floats) -> float:
    """The mean over the hits of the precision among all entries that are at least as confident."""
    of_hits, of_all = np.sort(-confidence[hits]), np.sort(-confidence)
    found = np.searchsorted(of_hits, of_hits, side="right")
    return float((found / np.searchsorted(of_all, of_hits, side="right")).mean())


def _points_inside(detections: Detections) -> Iterator[tuple[Indices, Indices]]:
    boxes, points = detections.truth, detections.predicted
    corners = boxes.select("x", "y").to_numpy()
    far_corners = corners + boxes.select("width", "height").to_numpy()
    places = points.select("x", "y").to_numpy()
    for box, point in pairs_within_groups(boxes, points):
        place = places[point]
        inside = ((corners[box] < place) & (place < far_corners[box])).all(axis=1)
        yield box[inside], point[inside]
