from collections.abc import Collection, Iterable, Sequence
from itertools import islice
from pathlib import Path

from django.core.exceptions import ValidationError
from django.db.models import Prefetch, QuerySet
from django.http import Http404

from webapp.competitions.models import Competition, CompetitionVersion, Suite, default_among

MAX_NAMED = 5
MAX_LISTED_FILES = 20


def listed_versions() -> QuerySet[CompetitionVersion]:
    """Versions without their large columns."""
    versions = CompetitionVersion.objects.select_related("competition", "data")
    return versions.defer("description", "obfuscated_description", "field_scores")


def listed_competitions() -> QuerySet[Competition]:
    return Competition.objects.prefetch_related(Prefetch("versions", listed_versions()))


def search_versions(search: str, *, suite: Suite | None = None) -> list[CompetitionVersion]:
    """Those that have every word somewhere in their facts: the suite's, or the default ones."""
    versions = listed_versions().order_by("competition__title")
    words = search.casefold().split()

    def matches(version: CompetitionVersion) -> bool:
        it = version.competition
        facts = (it.id, it.title, it.category, it.complexity, version.known_issue, version.metric)
        return all(word in " ".join(facts).casefold() for word in words)

    listed = versions.filter(suites=suite) if suite else _defaults(versions).values()
    return list(filter(matches, listed))


def open_versions() -> list[CompetitionVersion]:
    installed = (
        listed_versions().filter(data__isnull=False).order_by("competition__title", "number")
    )
    return [version for version in installed if version.is_open]


def find_version(competition_id: str, number: int | str | None = None) -> CompetitionVersion:
    """The version with this number, or the default one. Raises `Http404`."""
    versions = CompetitionVersion.objects.select_related("competition", "data")
    found = [
        version
        for version in versions.filter(competition_id=competition_id)
        if not number or str(version.number) == str(number)
    ]
    if found:
        return default_among(found)
    wanted = f"version {number} of {competition_id}" if number else f"competition {competition_id}"
    raise Http404(f"There is no {wanted}.")


def default_versions(
    competition_ids: Collection[str], *, as_published: bool = False
) -> dict[str, CompetitionVersion]:
    """By competition id. Raises `ValidationError` if one of them is unknown.

    `as_published` gives version 1, even where it is retired.
    """
    versions = listed_versions().filter(number=1) if as_published else listed_versions()
    found = _defaults(each for each in versions if each.competition_id in competition_ids)
    if unknown := sorted(set(competition_ids) - set(found)):
        raise ValidationError(f"There is no competition {first_few(unknown)}.")
    return found


def require_open(versions: Iterable[CompetitionVersion], *, field: str) -> None:
    versions = list(versions)
    if retired := [version for version in versions if version.is_retired]:
        raise ValidationError({field: f"An operator has retired {first_few(retired)}."})
    if absent := [version for version in versions if not version.is_installed]:
        advice = "An operator installs data with `medalboard import`."
        raise ValidationError(
            {field: f"The data is not installed for {first_few(absent)}. {advice}"}
        )
    if ungradable := [version for version in versions if not version.is_gradable]:
        raise ValidationError({field: f"This site has no grader for {first_few(ungradable)}."})


def downloadable_files(version: CompetitionVersion) -> dict[str, Path]:
    """The sample submission and the first few files; the archive of the public folder has all."""
    if not (version.competition.is_downloadable and version.is_installed):
        return {}
    sample = version.data.prepared_dir / version.sample_submission  # a few lie in private/
    found = [sample, *sorted(islice(version.data.public_dir.glob("*"), MAX_LISTED_FILES))]
    return {path.name: path for path in found if path.is_file() and not path.is_symlink()}


def outline_of(suite: Suite) -> QuerySet[CompetitionVersion]:
    """Its versions, with only their names, complexity and known issues."""
    facts = ("title", "complexity", "known_issue", "known_issue_note")
    return suite.versions.select_related("competition").only(
        "number", "mended_issue", "retired_at", *(f"competition__{name}" for name in facts)
    )


def _defaults(versions: Iterable[CompetitionVersion]) -> dict[str, CompetitionVersion]:
    grouped: dict[str, list[CompetitionVersion]] = {}
    for version in versions:
        grouped.setdefault(version.competition_id, []).append(version)
    return {competition_id: default_among(each) for competition_id, each in grouped.items()}


def first_few(versions: Sequence[object]) -> str:
    names = ", ".join(map(str, versions[:MAX_NAMED]))
    return names + (f" and {len(versions) - MAX_NAMED} more" if len(versions) > MAX_NAMED else "")
