"""Boards as tables."""

from medalboard.client.connection import Json
from medalboard.client.describing import score
from medalboard.client.ids import Id
from medalboard.terminal import table

ROW_HEADERS = ["Rank", "Entry", "Name", "By", "Provenance", "Seeds"]


def suite_table(rows: list[Json]) -> str:
    rates = ["Any medal %", "95% interval", "Gold %", "Above median %", "Valid %"]
    cells = [[*_start(row), *_rates(row), _standing(row)] for row in rows]
    return table([*ROW_HEADERS, *rates, "Note"], cells, numbers=["Rank", "Seeds", *rates])


def competition_table(rows: list[Json]) -> str:
    cells = [
        [
            *_start(row),
            score(row["best_score"]),
            score(row["median_score"]),
            row["medal"],
            _standing(row),
        ]
        for row in rows
    ]
    headers = [*ROW_HEADERS, "Best", "Median", "Medal", "Note"]
    return table(headers, cells, numbers=["Rank", "Seeds", "Best", "Median"])


def catalog_tables(suites: list[Json], competitions: list[Json]) -> list[str]:
    suite_rows = [(each["id"], each["title"], len(each["competitions"])) for each in suites]
    open_rows = [(each["id"], each["metric"]) for each in competitions if each["open"]]
    tables = [table(["Suite", "Title", "Competitions"], suite_rows, numbers=["Competitions"])]
    return tables + ["", table(["Open competition", "Metric"], open_rows)] * bool(open_rows)


def _start(row: Json) -> list[object]:
    entry, by = Id("entry", row["entry"]), row["team"] or row["owner"]
    return [row["rank"], entry, row["name"], by, row["provenance"], row["seeds"]]


def _rates(row: Json) -> list[str]:
    if row["scores_hidden"]:
        return [""] * 5
    medal, interval = row["any_medal"], row["interval"]
    error = "" if medal["sem"] is None else f" ± {medal['sem']:.1f}"
    others = [f"{row[name]['mean']:.1f}" for name in ("gold", "above_median", "valid")]
    return [f"{medal['mean']:.1f}{error}", f"{interval['low']:.1f}–{interval['high']:.1f}", *others]


def _standing(row: Json) -> str:
    if row["scores_hidden"]:
        return "scores hidden"
    if not row["complete"]:
        return "incomplete"
    return ", ".join(word for word in ("provisional", "padded") if row.get(word))
