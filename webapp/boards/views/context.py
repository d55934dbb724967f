"""What a suite's pages share: their tabs, their filter form and the chosen entries."""

from typing import Any

from django.core.exceptions import BadRequest
from django.db.models import QuerySet
from django.http import HttpRequest

from webapp.boards.comparison import MAX_COMPARED
from webapp.boards.filters import EntryFilter
from webapp.competitions.models import Suite
from webapp.competitions.selectors import outline_of
from webapp.core.ids import is_id
from webapp.entries.models import Provenance

PAGE_ROWS = 40


def suite_context(suite: Suite) -> dict[str, Any]:
    versions = list(outline_of(suite))
    return {
        "suite": suite,
        "suites": Suite.objects.all(),
        "troubled": [version for version in versions if version.known_issue],
        "competition_count": len(versions),
        "complexities": {version.competition.complexity for version in versions} - {""},
    }


def filter_context(chosen: EntryFilter, standings: QuerySet[Any]) -> dict[str, Any]:
    """A menu for each thing that the entries differ in, given their unfiltered standings."""
    columns = ("entry__track", "entry__track__title", "entry__scaffold", "entry__model")
    found = list(standings.order_by().values_list(*columns).distinct())
    options: dict[str, set[tuple[str, str]]] = {
        "track": {(pk, title) for pk, title, _, _ in found if pk},
        "scaffold": {(name, name) for _, _, name, _ in found if name},
        "model": {(name, name) for _, _, _, name in found if name},
    }
    menus: list[dict[str, Any]] = [{"name": "provenance", "options": Provenance.choices}]
    for name, known in options.items():
        value = getattr(chosen, name)
        if value and value not in dict(known):  # still shown, so that it can be undone
            known.add((value, value))
        if known:
            menus.append({"name": name, "options": sorted(known, key=lambda o: o[1].casefold())})
    for menu in menus:
        menu["value"] = getattr(chosen, menu["name"])
    return {"chosen": chosen, "menus": menus}


def chosen_entry_ids(request: HttpRequest) -> list[int]:
    """From `?entry=`, in the order given."""
    values = dict.fromkeys(request.GET.getlist("entry"))
    if not all(is_id(value) for value in values):
        raise BadRequest("`entry` must be an entry's number.")
    return list(dict.fromkeys(map(int, values)))


def too_many(ids: list[int]) -> str:
    if len(ids) <= MAX_COMPARED:
        return ""
    return f"At most {MAX_COMPARED} entries can be shown together, so these are the first."
