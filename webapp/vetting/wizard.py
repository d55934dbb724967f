"""The sections of the wizard that fills in a draft, and what each still needs."""

from collections.abc import Collection
from dataclasses import dataclass

from django.core.exceptions import ValidationError

from webapp.vetting.drafts import medal_order_problem
from webapp.vetting.models import Draft, DraftState, TaskKind

REQUIRED_FOR_CHECKS = ("data", "recipe", "grader", "field")
REQUIRED_FOR_REVIEW = ("facts", *REQUIRED_FOR_CHECKS, "description", "checks")
SECTION_OF_TASK = {
    TaskKind.UNPACK: "data",
    TaskKind.SURVEY: "data",
    TaskKind.DOWNLOAD: "data",
    TaskKind.PREPARE: "recipe",
    TaskKind.LEADERBOARD: "field",
    TaskKind.CHECK: "checks",
}


@dataclass(frozen=True)
class Section:
    name: str
    title: str
    todo: str  # a sentence, or empty when the section is complete


def get_sections(draft: Draft) -> list[Section]:
    has_data = draft.data is not None
    is_published = draft.state in (DraftState.APPROVED, DraftState.RETIRED)
    return [
        Section("facts", "Facts", _facts_todo(draft)),
        Section("data", "Raw data", "" if has_data or draft.raw_location else "Give it raw data."),
        Section("recipe", "Recipe", "" if has_data else "Prepare the data with a recipe."),
        Section("grader", "Grader", "" if draft.declared_grader else "Choose a grader."),
        Section("field", "Leaderboard", _field_todo(draft)),
        Section("description", "Description", "" if draft.description else "Write a description."),
        Section("checks", "Checks", "" if draft.findings else "Run the checks."),
        Section("review", "Review", "" if is_published else "Have it approved."),
    ]


def get_next_section(draft: Draft) -> Section:
    sections = get_sections(draft)
    return next((each for each in sections if each.todo and draft.is_editable), sections[-1])


def get_incomplete_sections(draft: Draft, names: Collection[str]) -> list[Section]:
    return [each for each in get_sections(draft) if each.name in names and each.todo]


def require_complete(draft: Draft, names: Collection[str]) -> None:
    if incomplete := get_incomplete_sections(draft, names):
        raise ValidationError(" ".join(section.todo for section in incomplete))


def _facts_todo(draft: Draft) -> str:
    needed = {"category": draft.category, "complexity": draft.complexity, "licence": draft.licence}
    if draft.based_on_id:
        del needed["complexity"]
        needed["what changes"] = draft.changes
    missing = [name for name, value in needed.items() if not value]
    return f"Fill in: {', '.join(missing)}." if missing else ""


def _field_todo(draft: Draft) -> str:
    if not draft.field_scores:
        return "Give it a leaderboard."
    if draft.declared_grader and draft.thresholds is None:
        return "Give the whole leaderboard: these medal lines cannot come from its percentiles."
    return medal_order_problem(draft)
