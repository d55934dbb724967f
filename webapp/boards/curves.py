"""pass@k curves."""

from dataclasses import dataclass

from benchmark.pass_at_k import Tally, pass_at_k
from webapp.boards.models import competition_standings_of, standings_of
from webapp.entries.models import Entry


@dataclass(frozen=True)
class Curve:
    label: str
    values: list[float]  # pass@1, pass@2, …


def entry_pass_at_k(entry: Entry) -> list[float]:
    """Over whatever competitions the entry has, which need not make a suite."""
    return pass_at_k(
        [Tally(*row) for row in competition_standings_of(entry).values_list("runs", "medals")]
    )


def entry_curves(entry: Entry) -> list[Curve]:
    """One for each suite that the entry covers, or else one over its own competitions."""
    if competition_standings_of(entry).filter(is_complete=False).exists():
        return []
    curves = [Curve(each.suite.title, each.pass_at_k) for each in standings_of(entry)]
    return curves or [Curve(entry.name, entry_pass_at_k(entry))]
