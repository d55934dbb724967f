"""A leaderboard's scores, from the text that Kaggle or a spreadsheet wrote."""

import math
import re
from collections.abc import Mapping

from benchmark.kaggle.errors import KaggleError
from graders.cells import MISSING_WORDS
from graders.report import quoted

_NO_SCORE = {"", "-", "–", "—", *(word.lower() for word in MISSING_WORDS)} - {"nan", "-nan"}
_NUMBER = (
    r"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{0}'’\s]\d{{3}})+)(?:[{1}]\d*)?|[{1}]\d+)(?:[eE][+-]?\d+)?"
)
_BY_DECIMAL_MARK = {
    ".": re.compile(_NUMBER.format(",", ".")),
    ",": re.compile(_NUMBER.format(".", ",")),
}


def is_missing(cell: str) -> bool:
    return cell.lower() in _NO_SCORE


def is_number(cell: str) -> bool:
    return any(pattern.fullmatch(_signed(cell)) for pattern in _BY_DECIMAL_MARK.values())


def parse_scores(cells: Mapping[str, str], notices: list[str], separator: str = ",") -> list[float]:
    """`cells` is keyed by where each stands, such as "Line 7". One decimal mark holds for all."""
    for place, cell in cells.items():
        if not is_number(cell):
            raise _not_finite(place, cell)
    mark = _decimal_mark(cells, separator)
    if mark == ",":
        notices.append("Decimal commas were read as decimal points.")
    scores = []
    for place, cell in cells.items():
        scores.append(float(re.sub(rf"[^\d{mark}eE+-]", "", _signed(cell)).replace(mark, ".")))
        if not math.isfinite(scores[-1]):
            raise _not_finite(place, cell)
    return scores


def _decimal_mark(cells: Mapping[str, str], separator: str) -> str:
    misfits = {
        mark: next((at for at, cell in cells.items() if not pattern.fullmatch(_signed(cell))), None)
        for mark, pattern in _BY_DECIMAL_MARK.items()
    }
    comma, point = misfits["."], misfits[","]
    if comma and point:
        raise KaggleError(
            f"{comma} has a decimal comma, {quoted(cells[comma])}, and {point.lower()} a decimal "
            f"point, {quoted(cells[point])}. Write every score with a point."
        )
    doubtful = next((place for place, cell in cells.items() if "," in cell), None)
    if point or not doubtful:
        return "."
    if comma or separator == ";":
        return ","
    raise KaggleError(
        f"{doubtful}: the comma in {quoted(cells[doubtful])} may mark decimals or thousands. "
        "Write the scores with a decimal point and no commas."
    )


def _signed(cell: str) -> str:
    return cell.replace("−", "-")


def _not_finite(place: str, cell: str) -> KaggleError:
    return KaggleError(
        f"{place}: the score {quoted(cell)} is not a finite number. Mend it, or leave it empty."
    )
