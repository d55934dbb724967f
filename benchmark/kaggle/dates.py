"""Dates as Kaggle writes them (12/31/2019 23:59:00), and as a spreadsheet saves them again."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import date

_TIME = r"(?:[T ,].*)?"
_YEAR_FIRST = re.compile(rf"(\d{{4}})[-/.](\d\d?)[-/.](\d\d?){_TIME}")
_YEAR_LAST = re.compile(rf"(\d\d?)([-/.])(\d\d?)\2(\d{{4}}|\d\d){_TIME}")


def puts_day_first(cells: Iterable[str]) -> bool:
    """Decided once for a whole column, by the dates that can be read only one way."""
    dates = [found for cell in cells if (found := _YEAR_LAST.fullmatch(cell))]
    lead = sum((int(found[1]) > 12) - (int(found[3]) > 12) for found in dates)
    return lead > 0 if lead else any(found[2] == "." for found in dates)


def parse_date(cell: str, *, day_first: bool) -> date | None:
    with suppress(ValueError):
        if found := _YEAR_FIRST.fullmatch(cell):
            return date(*map(int, found.groups()))
        if found := _YEAR_LAST.fullmatch(cell):
            day, month = (found[1], found[3]) if day_first else (found[3], found[1])
            year = found[4] if len(found[4]) == 4 else f"20{found[4]}"
            return date(int(year), int(month), int(day))
    return None
