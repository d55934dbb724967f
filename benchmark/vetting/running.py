"""Run every check, whatever becomes of the others."""

import importlib
import logging
from collections.abc import Callable, Collection
from typing import TYPE_CHECKING

from benchmark.vetting.findings import CannotCheck, CheckReport, Outcome, UnusableData, Verdict
from benchmark.vetting.subject import Subject
from graders import GradingFault
from graders.progress import Progress, silently

if TYPE_CHECKING:
    from benchmark.vetting.dossier import Dossier

logger = logging.getLogger(__name__)

# Functions are named, not imported, so that a web process can list the checks without NumPy.
_CHECKS = {
    "sample-valid": ("The sample submission is valid", "grading.sample_is_valid"),
    "answers-perfect": ("The answers score perfectly", "grading.answers_are_perfect"),
    "direction": ("The direction agrees with the leaderboard", "medal_lines.direction_agrees"),
    "ids-cross": ("No ids cross from train to test", "crossing.ids_stay_apart"),
    "rows-cross": ("No test row repeats a training row", "crossing.rows_stay_apart"),
    "leak-columns": ("No column gives the label away", "leaks.in_columns"),
    "leak-ids": ("No id gives the label away", "leaks.in_ids"),
    "leak-order": ("The row order does not give the label away", "leaks.in_row_order"),
    "leak-tables": ("No other public table gives the label away", "side_tables.in_side_tables"),
    "leak-files": ("No row's files give the label away", "leaks.in_row_files"),
    "alike": ("Train and test look alike", "shift.parts_look_alike"),
    "crowding": ("The medal lines are distinct", "medal_lines.lines_are_distinct"),
    "noise": ("The medal lines are further apart than the noise", "noise.lines_exceed_noise"),
    "sample-medal": ("The sample submission wins no medal", "grading.sample_wins_nothing"),
    "baseline": ("A quick baseline wins no medal", "baseline.place_baseline"),
}
CHECK_TITLES = {check: title for check, (title, _) in _CHECKS.items()}


def run_checks(
    subject: Subject,
    on_progress: Progress = silently,
    *,
    only: Collection[str] | None = None,
) -> CheckReport:
    """The findings of all checks, or of `only` those, in a fixed order.

    Before each check `on_progress` is told its title, the checks done and their total; at the
    end, that all are done.
    """
    from threadpoolctl import threadpool_limits

    from benchmark.vetting.dossier import Dossier

    if unknown := sorted(set(only or ()) - set(_CHECKS)):
        raise ValueError(f"There is no check {unknown[0]!r}. Choose from {', '.join(_CHECKS)}.")
    chosen = [check for check in _CHECKS if only is None or check in only]
    dossier, findings = Dossier(subject), []
    for done, check in enumerate(chosen):
        title, target = _CHECKS[check]
        on_progress(title, done, len(chosen))
        module, name = target.split(".")
        function = getattr(importlib.import_module(f"{__package__}.{module}"), name)
        # Threads reorder sums, and would take cores from the agents on this machine.
        with threadpool_limits(limits=1):
            findings.append(_outcome(function, dossier).as_finding(check, title))
    on_progress("Done", len(chosen), len(chosen))
    return CheckReport(tuple(findings), dossier.sample_score)


def _outcome(check: Callable[["Dossier"], Outcome], dossier: "Dossier") -> Outcome:
    from polars.exceptions import PanicException

    try:
        return check(dossier)
    except CannotCheck as reason:
        return Outcome(Verdict.UNCHECKED, str(reason))
    except (UnusableData, GradingFault) as fault:
        return Outcome(Verdict.FAILED, str(fault).replace(f"{dossier.subject.prepared}/", ""))
    except (Exception, PanicException) as error:
        logger.exception("The check %s crashed", check.__name__)
        return Outcome(Verdict.FAILED, f"The check crashed: {type(error).__name__}: {error}")
