"""Upstream's grading reports: importing them as entries, and writing one for any entry."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.utils import timezone

from benchmark.upstream import experiments
from benchmark.upstream.errors import UpstreamError, noted_in
from benchmark.upstream.reports import (
    MAX_RESULTS,
    Report,
    Result,
    by_competition,
    read_report,
    report_json,
)
from webapp.boards.standings import refresh_standings
from webapp.competitions.models import CompetitionVersion
from webapp.competitions.selectors import default_versions
from webapp.entries.models import Entry, Grade, Provenance, Reason, Run, RunState
from webapp.entries.selectors import LARGE_VERSION_FIELDS


@dataclass
class ExperimentsReport:
    changed: list[str] = field(default_factory=list)
    unchanged: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def import_experiments(runs_dir: Path) -> ExperimentsReport:
    """One entry for each experiment of a clone. A bad report is named, and the rest is imported."""
    try:
        groups = experiments.run_groups(runs_dir)
    except UpstreamError as error:
        return ExperimentsReport(warnings=[str(error)])
    done = ExperimentsReport(warnings=groups.faults)
    for name, folders in groups.by_experiment.items():
        reports, faults = _read_groups(folders)
        done.warnings += faults + remarks_on(reports)
        results, key = results_in(reports), f"experiment:{name}"
        before = Entry.objects.filter(import_key=key).first()
        if faults and before and before.runs.originals().count() > len(results):
            done.warnings.append(f"{name} keeps the results of an earlier, fuller import.")
        elif results:
            total = len(reports) + len(faults)
            caveat = f"Only {len(reports)} of its {total} reports could be read." * bool(faults)
            with noted_in(done.warnings):
                _, changed = import_results(key=key, name=name, results=results, caveat=caveat)
                (done.changed if changed else done.unchanged).append(name)
    return done


def results_in(reports: Mapping[str, Report]) -> list[Result]:
    """Reports count in the order of their names, so that every import gives the same seeds."""
    return [result for name in sorted(reports) for result in reports[name].results]


def remarks_on(reports: Mapping[str, Report]) -> list[str]:
    remarks = []
    for name, report in reports.items():
        if unknown := sorted(set(report.unknown_competitions)):
            remarks.append(f"{name}: left out unknown competitions, such as {unknown[0]}.")
        if report.unread_dates:
            remarks.append(
                f"{name}: left out dates such as {report.unread_dates[0]}. "
                "`created_at` must read like 2025-05-07T14:59:41."
            )
        if wrong := [result for result in report.results if result.discrepancy]:
            remarks.append(
                f"{name}: {len(wrong)} of its results disagree with their scores. "
                f"On {wrong[0].competition_id}: {wrong[0].discrepancy}"
            )
    return remarks


@transaction.atomic
def import_results(
    *, key: str, name: str, results: Sequence[Result], caveat: str = ""
) -> tuple[Entry, bool]:
    """Make or update the entry with this key, keeping what operators have filled in."""
    if not 0 < len(results) <= MAX_RESULTS:
        raise UpstreamError(f"{name} needs 1 to {MAX_RESULTS:,} results on MLE-bench.")
    entry, _ = Entry.objects.get_or_create(
        import_key=key, defaults={"name": name, "provenance": Provenance.IMPORTED}
    )
    if (entry.import_digest, entry.caveat) == (digest_of(results), caveat):
        return entry, False
    if not entry.import_digest and (
        dates := [each.created_at for each in results if each.created_at]
    ):
        entry.dated = max(dates).date()
    entry.import_digest, entry.caveat = digest_of(results), caveat
    entry.save()

    entry.runs.all().delete()
    grouped = by_competition(results)
    versions = default_versions(grouped, as_published=True)
    grades = [
        _graded_run(entry, versions[competition_id], seed, result)
        for competition_id, seeds in grouped.items()
        for seed, result in enumerate(seeds, start=1)
    ]
    Run.objects.bulk_create(grade.run for grade in grades)
    Grade.objects.bulk_create(grades)
    refresh_standings(entry.pk)
    return entry, True


def digest_of(results: Sequence[Result]) -> str:
    facts = [(each.competition_id, each.made, each.score, each.discrepancy) for each in results]
    return hashlib.sha256(repr(facts).encode()).hexdigest()


def entry_report(entry: Entry) -> dict[str, Any]:
    """In seed order, as `aggregate` reads it.

    A run that was never judged has no submission. The format cannot say that a score is hidden.
    """
    if entry.is_sealed:
        raise PermissionDenied("This entry's scores are hidden until all of its runs have ended.")
    runs = entry.runs.originals().counted().select_related("version").defer(*LARGE_VERSION_FIELDS)
    results = [
        Result(
            competition_id=run.version.competition_id,
            made=bool(run.grade and run.grade.made),
            score=run.grade.score if run.grade else None,
            thresholds=run.version.thresholds,
            created_at=run.ended_at or run.created_at,
            submission_path=f"runs/{run.pk}/submission.csv",
        )
        for run in runs.order_by("seed", "version__competition_id").with_grades()
    ]
    return report_json(results)


def _read_groups(folders: list[Path]) -> tuple[dict[str, Report], list[str]]:
    reports: dict[str, Report] = {}
    faults: list[str] = []
    for folder in folders:
        with noted_in(faults):
            for path in experiments.report_paths(folder):
                with noted_in(faults):
                    reports[str(path)] = read_report(path)
    return reports, faults


def _graded_run(entry: Entry, version: CompetitionVersion, seed: int, result: Result) -> Grade:
    outcome = result.outcome
    problem = "The report says that the file was invalid." if result.made else "There was no file."
    run = Run(
        entry=entry,
        version=version,
        seed=seed,
        state=RunState.FINISHED,
        reason_code=Reason.IMPORTED,
        reason="Its score is taken from a grading report, and its medal from that score.",
        ended_at=result.created_at or timezone.now(),
    )
    return Grade(
        run=run,
        made=result.made,
        score=result.score,
        medal=outcome.medal or "",
        above_median=outcome.above_median,
        problems=[] if outcome.valid else [problem],
        notices=[result.discrepancy] if result.discrepancy else [],
    )
