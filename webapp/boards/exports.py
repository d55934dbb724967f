"""Each table as flat rows, for CSV and JSON. Programs read columns by position: add at the end."""

from collections.abc import Iterable, Iterator

from webapp.boards.comparison import Comparison
from webapp.boards.leaderboards import FIGURES, CompetitionRow, SuiteRow
from webapp.boards.models import Standing
from webapp.core.listing import Row
from webapp.entries.models import Entry


def suite_rows(rows: Iterable[SuiteRow]) -> Iterator[Row]:
    for row in rows:
        standing, entry = row.standing, row.standing.entry
        yield {
            "rank": row.rank,
            "best_rank": row.best_rank,
            "worst_rank": row.worst_rank,
            **_entry_columns(entry),
            "seeds": standing.seeds,
            "complete": standing.is_complete,
            "provisional": standing.is_provisional,
            "padded": standing.padded,
            "interval_low": standing.shown_interval.get("low"),
            "interval_high": standing.shown_interval.get("high"),
            **{
                f"{name}_{part}": standing.shown_rates.get(name, {}).get(part)
                for name in FIGURES
                if name in standing.rates
                for part in ("mean", "sem")
            },
            "team": entry.team and entry.team.name,
            "scores_hidden": entry.is_sealed,
            "open_network": entry.has_open_network,
        }


def competition_rows(rows: Iterable[CompetitionRow]) -> Iterator[Row]:
    for row in rows:
        standing, entry = row.standing, row.standing.entry
        yield {
            "rank": row.rank,
            **_entry_columns(entry),
            "best_score": standing.best_score,
            "median_score": standing.median_score,
            "medal": standing.medal or None,
            "seeds": standing.runs,
            "scored_seeds": standing.shown_scored_runs,
            "medals": standing.shown_medals,
            "complete": standing.is_complete,
            "team": entry.team and entry.team.name,
            "scores_hidden": entry.is_sealed,
            "open_network": entry.has_open_network,
        }


def comparison_rows(comparison: Comparison) -> Iterator[Row]:
    for row in comparison.competitions:
        for standing, cell in zip(comparison.standings, row.cells, strict=True):
            yield {
                "competition": row.version.competition_id,
                "category": row.version.competition.category,
                "complexity": row.version.competition.complexity,
                "entry": standing.entry_id,
                "name": standing.entry.name,
                "medals": cell.medals,
                "seeds": cell.seeds,
                "median_score": cell.median_score,
                "known_issue": row.version.known_issue,
                "open_network": standing.entry.has_open_network,
            }


def pairing_rows(comparison: Comparison) -> Iterator[Row]:
    reference = comparison.standings[0].entry
    for pairing in comparison.pairings():
        yield {
            "entry": pairing.standing.entry_id,
            "name": pairing.standing.entry.name,
            "reference": reference.pk,
            "reference_name": reference.name,
            "difference": pairing.difference.mean,
            "low": pairing.difference.low,
            "high": pairing.difference.high,
            "ahead": pairing.ahead,
            "level": pairing.level,
            "behind": pairing.behind,
            "open_network": pairing.standing.entry.has_open_network,
            "reference_open_network": reference.has_open_network,
        }


def pass_at_k_rows(standings: Iterable[Standing]) -> Iterator[Row]:
    for standing in standings:
        for k, value in enumerate(standing.pass_at_k, start=1):
            yield {
                "entry": standing.entry_id,
                "name": standing.entry.name,
                "k": k,
                "value": value,
                "open_network": standing.entry.has_open_network,
            }


def _entry_columns(entry: Entry) -> Row:
    return {
        "entry": entry.pk,
        "name": entry.name,
        "owner": entry.owner and entry.owner.username,
        "provenance": entry.provenance,
        "scaffold": entry.scaffold,
        "model": entry.model,
        "source_url": entry.source_url,
        "track": entry.track_id,
        "hardware": entry.hardware,
        "hours": entry.hours,
        "cost_usd": entry.cost_usd,
        "date": entry.dated,
    }
