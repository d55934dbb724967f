"""Flags a score that is perfect, or better than the best human's."""

from benchmark.medals import field_rank
from graders.evaluation import SCORE_DECIMALS, perfect_score
from webapp.competitions.models import CompetitionVersion, FieldKind
from webapp.entries.models import Run
from webapp.review.detectors.base import Verdict
from webapp.review.models import Outcome


def check(run: Run) -> Verdict:
    score = run.raw_grade.score if run.raw_grade else None
    if score is None:
        return Verdict(Outcome.UNCHECKED, "There is no score to compare.")
    version = run.version
    perfect = perfect_score(version.grader) if version.is_gradable else None
    # The first is the best score, even in a field that is stored as percentiles.
    field = [round(each, SCORE_DECIMALS) for each in version.field_scores]
    best = field[0] if field and version.field_kind == FieldKind.HUMANS else None
    if perfect is None and best is None:
        return Verdict(Outcome.UNCHECKED, "Neither a perfect score nor a human's is known.")

    is_perfect = perfect is not None and version.merit(score) <= version.merit(perfect)
    beats_humans = best is not None and version.merit(score) < version.merit(best)
    if not (is_perfect or beats_humans):
        return Verdict(Outcome.CLEAN, _clean_note(perfect, best))

    facts = [("Score", str(score))]
    if best is not None:
        facts.append(("Best human", str(best)))
    if perfect is not None:
        facts.append(("Perfect score", str(perfect)))
    if is_perfect and (ties := _describe_ties(version, field, score)):
        facts.append(("Also perfect", ties))
    if version.known_issue:
        facts.append(("Known issue", version.known_issue_text))
    reasons = ["perfect"] * is_perfect + ["better than the best human's"] * beats_humans
    return Verdict(Outcome.FLAGGED, f"Its score is {', and '.join(reasons)}.", {"facts": facts})


def _clean_note(perfect: float | None, best: float | None) -> str:
    if best is None:
        return "Its score is not perfect. There are no humans to compare it with."
    if perfect is None:
        return "Its score does not beat the best human's. The perfect score is not known."
    return "Its score is neither perfect nor better than the best human's."


def _describe_ties(version: CompetitionVersion, field: list[float], score: float) -> str:
    count = sum(version.merit(each) <= version.merit(score) for each in field)
    if not count:
        return ""
    teams = f"{version.field_size:,} {version.get_field_kind_display()}"
    if len(field) == version.field_size:
        return f"{count:,} of {teams}"
    return f"At least {field_rank(count - 1, len(field), version.field_size):,} of {teams}"
