"""Puts the catalog in the database. What is there already is left as it is."""

from dataclasses import asdict

from django.db import transaction

from benchmark import catalog
from webapp.competitions.models import Competition, CompetitionVersion, Complexity, FieldKind, Suite


@transaction.atomic
def load_catalog() -> None:
    listed = catalog.competitions().values()
    Competition.objects.bulk_create(map(_competition, listed), ignore_conflicts=True)
    known = _version_ids()
    CompetitionVersion.objects.bulk_create(
        _version(each, number)
        for each in listed
        for number in range(1, each.versions + 1)
        if (each.id, number) not in known
    )
    version_ids = _version_ids()
    for position, each in enumerate(catalog.suites().values(), start=1):
        facts = {"title": each.title, "description": each.description, "position": position}
        suite, created = Suite.objects.get_or_create(id=each.id, defaults=facts)
        if created:
            suite.versions.set(version_ids[key] for key in each.versions.items())


def _version_ids() -> dict[tuple[str, int], int]:
    rows = CompetitionVersion.objects.values_list("competition_id", "number", "pk")
    return {(competition_id, number): pk for competition_id, number, pk in rows}


def _competition(listed: catalog.CatalogCompetition) -> Competition:
    return Competition(
        id=listed.id,
        title=listed.title,
        category=listed.category,
        complexity=listed.split if listed.split in Complexity.values else "",
        size_gb=listed.size_gb,
        known_issue=listed.known_issue,
        source_url=f"https://www.kaggle.com/c/{listed.id}",
    )


def _version(listed: catalog.CatalogCompetition, number: int) -> CompetitionVersion:
    return CompetitionVersion(
        competition_id=listed.id,
        number=number,
        metric=listed.metric,
        answers=listed.answers,
        answers_md5=listed.answers_md5,
        sample_submission=listed.sample_submission,
        sample_score=listed.sample_score if number == 1 else None,
        field_kind=FieldKind.HUMANS,
        field_size=listed.teams,
        field_scores=listed.percentiles,
        **asdict(listed.thresholds),
    )
