"""Mean average precision of 3D boxes that are turned about the vertical axis."""

from __future__ import annotations

from collections.abc import Sequence

from graders.aligned import Aligned
from graders.errors import GradingFault
from graders.lazy import Floats, Indices, np, pl
from graders.metrics.detection.box_lists import LABEL, explode_boxes
from graders.metrics.detection.pairing import Detections, pairs_within_groups
from graders.registry import check, metric
from graders.report import join_examples, plural

# An array of cuboids has these rows. The length lies along the yaw.
CUBOID = ("x", "y", "z", "width", "length", "height", "yaw")

_CUBOIDS = {"name": "boxes", "fields": ["confidence", *CUBOID, LABEL]}
_LENIENT = {"optional": True, "blank": True, "finite": False, "upstream_single_spaces": True}
_DEGENERATE = "a box whose size is not above 0 or whose numbers are not finite"


@metric(
    "cuboid-map",
    lower_is_better=False,
    perfect=1,
    predicted=_CUBOIDS | _LENIENT,
    truth=_CUBOIDS,
    checks=["cuboids"],
)
def cuboid_map(
    rows: Aligned,
    *,
    thresholds: Sequence[float] = (0.5, 0.55, 0.6, 0.65, 0.7, 0.75, 0.8, 0.85, 0.9, 0.95),
) -> float:
    """Mean average precision of 3D boxes: 1 is best and 0 is worst.

    The interpolated precision is averaged over a row's true labels, thresholds and rows. A
    prediction hits if its closest true box is still free and their IoU is above the threshold.
    """
    detections = Detections.from_rows(rows)
    truth = detections.truth
    if truth.select(_is_degenerate().any()).item():
        raise GradingFault(f"The answers hold {_DEGENERATE}.")
    predicted = detections.predicted.filter(pl.col("group").is_in(truth["group"].implode()))
    if predicted.select(_is_degenerate().any()).item():
        _report_degenerate(rows, explode_boxes(rows.predicted.to_series()), rows.report.problems)
        return 0.0

    closest, overlap = _closest_true_boxes(predicted, truth)
    shares = truth.select(1 / (pl.len().over("group") * pl.col(LABEL).n_unique().over("row")))
    ranked = predicted.select(
        "group",
        rank=pl.int_range(1, pl.len() + 1).over("group"),
        closest=pl.Series(closest),
        overlap=pl.Series(overlap),
        share=shares.to_series().gather(closest),
    )
    total = sum(_summed_precision(ranked, threshold) for threshold in thresholds)
    return total / (len(thresholds) * truth["row"].n_unique())


@check("cuboids")
def cuboids(rows: Aligned) -> None:
    """Refuse what is wrong in any box, and report a degenerate box as a conditional problem.

    Which boxes are scored depends on the answers, so a refusal here would give their labels away.
    """
    boxes = explode_boxes(rows.predicted.to_series())
    rows.refuse(_rows_with(rows, boxes, pl.col("confidence").is_nan()), "a confidence of `nan`")
    rows.refuse(_rows_with(rows, boxes, pl.col("yaw").is_infinite()), "an infinite yaw")
    _report_degenerate(
        rows, boxes.filter(~pl.col("yaw").is_infinite()), rows.report.conditional_problems
    )


def cuboid_iou(first: Floats, second: Floats) -> Floats:
    """The IoU of many pairs of cuboids, one pair per column. Only `second` may be huge.

    The corners of `first` are computed, and at 10¹⁷ their rounding alone outgrows a car.
    """
    top = np.minimum(first[2] + first[5] / 2, second[2] + second[5] / 2)
    bottom = np.maximum(first[2] - first[5] / 2, second[2] - second[5] / 2)
    shared = _shared_footprint(first, second) * np.maximum(top - bottom, 0)
    iou: Floats = shared / (first[3:6].prod(axis=0) + second[3:6].prod(axis=0) - shared)
    return iou


def _shared_footprint(first: Floats, second: Floats) -> Floats:
    """The shared area, by Green's theorem along the first's outline clamped to the second."""
    x, y = _relative_corners(first, second)
    reach_x, reach_y = second[4] / 2, second[3] / 2
    next_x, next_y = np.roll(x, -1, axis=0), np.roll(y, -1, axis=0)
    start, end = np.clip(x, -reach_x, reach_x), np.clip(next_x, -reach_x, reach_x)
    slope = np.divide(next_y - y, next_x - x, out=np.zeros_like(x), where=start != end)
    heights = _mean_clamped(y + slope * (start - x), y + slope * (end - x), reach_y)
    area: Floats = ((end - start) * heights).sum(axis=0)
    return area


def _relative_corners(cuboids: Floats, origins: Floats) -> tuple[Floats, Floats]:
    """Four corners each, clockwise, in the frame where the origin cuboid is centred and level."""
    east, north = cuboids[:2] - origins[:2]
    cos, sin = np.cos(origins[6]), np.sin(origins[6])
    centre_x, centre_y = east * cos + north * sin, north * cos - east * sin
    along = np.outer([-0.5, 0.5, 0.5, -0.5], cuboids[4])
    across = np.outer([0.5, 0.5, -0.5, -0.5], cuboids[3])
    turn = cuboids[6] - origins[6]
    cos, sin = np.cos(turn), np.sin(turn)
    return centre_x + along * cos - across * sin, centre_y + along * sin + across * cos


def _mean_clamped(start: Floats, end: Floats, reach: Floats) -> Floats:
    """The mean height of a straight line from `start` to `end`, once clamped to ±`reach`."""
    low, high = np.clip(start, -reach, reach), np.clip(end, -reach, reach)
    above = np.maximum(end, reach) - np.maximum(start, reach)
    below = np.minimum(end, -reach) - np.minimum(start, -reach)
    integral = reach * (above - below) + (high - low) * (high + low) / 2
    mean: Floats = np.divide(integral, end - start, out=low, where=low != high)
    return mean


def _closest_true_boxes(predicted: pl.DataFrame, truth: pl.DataFrame) -> tuple[Indices, Floats]:
    """For each prediction, the true box with the highest IoU (the first of equals) and that IoU."""
    guesses, targets = (boxes.select(CUBOID).to_numpy().T for boxes in (predicted, truth))
    guess_radii, target_radii = (np.hypot(boxes[3], boxes[4]) / 2 for boxes in (guesses, targets))
    closest, best = np.zeros(predicted.height, dtype=np.intp), np.zeros(predicted.height)
    for guess, target in pairs_within_groups(predicted, truth):
        east, north = guesses[0][guess] - targets[0][target], guesses[1][guess] - targets[1][target]
        near = east**2 + north**2 < (guess_radii[guess] + target_radii[target]) ** 2
        guess, target = guess[near], target[near]
        overlap = np.nan_to_num(cuboid_iou(targets[:, target], guesses[:, guess]), posinf=0)
        order = np.lexsort((-overlap, guess))
        winners = order[np.diff(guess[order], prepend=-1) != 0]
        closest[guess[winners]], best[guess[winners]] = target[winners], overlap[winners]
    return closest, best


def _summed_precision(ranked: pl.DataFrame, threshold: float) -> float:
    hits = ranked.filter(pl.col("overlap") > threshold).filter(
        pl.col("closest").is_first_distinct()
    )
    # Precision peaks at hits, so the best from a hit onwards is found among the hits alone.
    hits = hits.with_columns(precision=pl.int_range(1, pl.len() + 1).over("group") / pl.col("rank"))
    best_onwards = pl.col("precision").cum_max(reverse=True).over("group")
    return float(hits.select((best_onwards * pl.col("share")).sum()).item())


def _report_degenerate(rows: Aligned, boxes: pl.DataFrame, messages: list[str]) -> None:
    numbers = rows.row_numbers.filter(_rows_with(rows, boxes, _is_degenerate())).sort()
    if len(numbers):
        # All such rows are named, scored or not, so that the message tells nothing of the answers.
        examples = join_examples((f"row {number:,}" for number in numbers), len(numbers))
        messages.append(
            f"{plural(len(numbers), 'row')} with {_DEGENERATE}: {examples}. Remove such boxes: "
            "grading refuses the file if one has a class that is scored on its row."
        )


def _is_degenerate() -> pl.Expr:
    not_finite = pl.any_horizontal(~pl.col(CUBOID).is_finite())
    return not_finite | pl.any_horizontal(pl.col("width", "length", "height") <= 0)


def _rows_with(rows: Aligned, boxes: pl.DataFrame, condition: pl.Expr) -> pl.Series:
    positions = pl.int_range(rows.keys.height, dtype=pl.UInt32, eager=True)
    return positions.is_in(boxes.filter(condition)["row"].implode())
