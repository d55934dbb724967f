"""The steps of a draft, and what each still lacks."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from django.core.exceptions import ValidationError

from benchmark.vetting import Verdict
from webapp.vetting.drafts import disorder
from webapp.vetting.models import Draft, DraftState, JobKind

CHECKED_STEPS = ("data", "recipe", "grader", "field")
REVIEWED_STEPS = ("facts", *CHECKED_STEPS, "description", "checks")
STEP_OF_JOB = {
    JobKind.UNPACK: "data",
    JobKind.SURVEY: "data",
    JobKind.DOWNLOAD: "data",
    JobKind.PREPARE: "recipe",
    JobKind.LEADERBOARD: "field",
    JobKind.CHECK: "checks",
}


@dataclass(frozen=True)
class Step:
    name: str
    title: str
    lacks: str  # a sentence, or nothing when it is done


def steps_of(draft: Draft) -> list[Step]:
    has_data = draft.data is not None
    is_published = draft.state in (DraftState.APPROVED, DraftState.RETIRED)
    return [
        Step("facts", "Facts", _lacking_facts(draft)),
        Step("data", "Raw data", "" if has_data or draft.raw_location else "Give it raw data."),
        Step("recipe", "Recipe", "" if has_data else "Prepare the data with a recipe."),
        Step("grader", "Grader", "" if draft.declared_grader else "Choose a grader."),
        Step("field", "Leaderboard", _lacking_field(draft)),
        Step("description", "Description", "" if draft.description else "Write a description."),
        Step("checks", "Checks", "" if draft.findings else "Run the checks."),
        Step("review", "Review", "" if is_published else "Have it approved."),
    ]


def next_step(draft: Draft) -> Step:
    steps = steps_of(draft)
    return next((step for step in steps if step.lacks and draft.is_editable), steps[-1])


def require_done(draft: Draft, names: Collection[str]) -> None:
    if lacking := [step.lacks for step in steps_of(draft) if step.name in names and step.lacks]:
        raise ValidationError(" ".join(lacking))


def findings_of(draft: Draft) -> list[dict[str, Any]]:
    """The gravest first, each with its override if it has one."""
    overrides = {each.check_name: each for each in draft.overrides.all()}
    order = [Verdict.FAILED, Verdict.WARNING, Verdict.UNCHECKED, Verdict.PASSED]
    findings = [each | {"override": overrides.get(each["check"])} for each in draft.findings]
    return sorted(findings, key=lambda finding: order.index(finding["verdict"]))


def open_failures(draft: Draft) -> list[dict[str, Any]]:
    failed = (each for each in findings_of(draft) if each["verdict"] == Verdict.FAILED)
    return [each for each in failed if not each["override"]]


def _lacking_facts(draft: Draft) -> str:
    needed = {"category": draft.category, "complexity": draft.complexity, "licence": draft.licence}
    if draft.based_on_id:
        del needed["complexity"]
        needed["what changes"] = draft.changes
    absent = [name for name, value in needed.items() if not value]
    return f"Fill in: {', '.join(absent)}." if absent else ""


def _lacking_field(draft: Draft) -> str:
    if not draft.field_scores:
        return "Give it a leaderboard."
    if draft.declared_grader and draft.thresholds is None:
        return "Give the whole leaderboard: these medal lines cannot come from its percentiles."
    return disorder(draft)
