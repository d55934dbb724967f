"""Mean average precision of 3D boxes, computed for each row and label apart."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from graders.aligned import Aligned
from graders.errors import GradingFault
from graders.lazy import np, pl
from graders.metrics.detection.box_lists import LABEL, one_box_per_row
from graders.metrics.detection.cuboid_geometry import CUBOID, cuboid_iou
from graders.metrics.detection.pairing import Detections, pairs_within_groups
from graders.registry import check, metric
from graders.report import counted, some_of

if TYPE_CHECKING:
    from graders.aligned import Floats
    from graders.metrics.detection.pairing import Indices

_CUBOIDS = {"name": "boxes", "fields": ["confidence", *CUBOID, LABEL]}
_LENIENT = {"optional": True, "blank": True, "finite": False, "upstream_single_spaces": True}
_DEGENERATE = "a box whose size is not above 0 or whose numbers are not finite"


@check("cuboids")
def cuboids(rows: Aligned) -> None:
    """Refuse what is wrong in any box, and doubt what is wrong only in a scored one.

    Which boxes are scored depends on the answers, so a refusal here would give their labels away.
    """
    boxes = one_box_per_row(rows.predicted.to_series())
    rows.refuse(_rows_with(rows, boxes, pl.col("confidence").is_nan()), "a confidence of `nan`")
    rows.refuse(_rows_with(rows, boxes, pl.col("yaw").is_infinite()), "an infinite yaw")
    _list_degenerate(rows, boxes.filter(~pl.col("yaw").is_infinite()), rows.report.doubts)


@metric(
    "cuboid-map",
    lower_is_better=False,
    predicted=_CUBOIDS | _LENIENT,
    truth=_CUBOIDS,
    checks=["cuboids"],
)
def cuboid_map(
    rows: Aligned,
    *,
    thresholds: Sequence[float] = (0.5, 0.55, 0.6, 0.65, 0.7, 0.75, 0.8, 0.85, 0.9, 0.95),
) -> float:
    """Interpolated average precision, averaged over a row's true labels, thresholds and rows.

    A prediction hits if its closest true box is still free and their IoU is above the threshold.
    """
    detections = Detections.of(rows)
    truth = detections.truth
    if truth.select(_is_degenerate().any()).item():
        raise GradingFault(f"The answers hold {_DEGENERATE}.")
    predicted = detections.predicted.filter(pl.col("group").is_in(truth["group"].implode()))
    if predicted.select(_is_degenerate().any()).item():
        _list_degenerate(rows, one_box_per_row(rows.predicted.to_series()), rows.report.problems)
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


def _list_degenerate(rows: Aligned, boxes: pl.DataFrame, messages: list[str]) -> None:
    numbers = rows.row_numbers.filter(_rows_with(rows, boxes, _is_degenerate())).sort()
    if len(numbers):
        # All such rows are named, scored or not, so that the message tells nothing of the answers.
        examples = some_of((f"row {number:,}" for number in numbers), len(numbers))
        messages.append(
            f"{counted(len(numbers), 'row')} with {_DEGENERATE}: {examples}. Remove such boxes: "
            "grading refuses the file if one has a class that is scored on its row."
        )


def _is_degenerate() -> pl.Expr:
    not_finite = pl.any_horizontal(~pl.col(CUBOID).is_finite())
    return not_finite | pl.any_horizontal(pl.col("width", "length", "height") <= 0)


def _rows_with(rows: Aligned, boxes: pl.DataFrame, condition: pl.Expr) -> pl.Series:
    positions = pl.int_range(rows.keys.height, dtype=pl.UInt32, eager=True)
    return positions.is_in(boxes.filter(condition)["row"].implode())
