"""pass@k curves."""

from dataclasses import dataclass

from benchmark.pass_at_k import Tally, pass_at_k
from webapp.entries.models import Entry


@dataclass(frozen=True)
class Curve:
    label: str
    values: list[float]  # pass@1, pass@2, …


def entry_pass_at_k(entry: Entry) -> list[float]:
    """Over whatever competitions the entry has, which need not make a suite."""
    return pass_at_k(
        [Tally(*row) for row in entry.competition_standings.values_list("runs", "medals")]
    )


def entry_curves(entry: Entry) -> list[Curve]:
    """One for each suite that the entry covers, or else one over its own competitions."""
    if entry.competition_standings.filter(is_complete=False).exists():
        return []
    standings = entry.standings.select_related("suite").order_by("suite__position")
    curves = [Curve(standing.suite.title, standing.pass_at_k) for standing in standings]
    return curves or [Curve(entry.name, entry_pass_at_k(entry))]
