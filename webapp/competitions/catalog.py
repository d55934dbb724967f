"""Loads the catalog into the database. Rows that exist already are left as they are."""

from dataclasses import asdict

from django.db import transaction

from benchmark import catalog
from webapp.competitions.models import Competition, CompetitionVersion, Complexity, FieldKind, Suite


@transaction.atomic
def load_catalog() -> None:
    competitions = catalog.competitions().values()
    Competition.objects.bulk_create(map(_build_competition, competitions), ignore_conflicts=True)
    known = _version_ids()
    CompetitionVersion.objects.bulk_create(
        _build_version(each, number)
        for each in competitions
        for number in range(1, each.versions + 1)
        if (each.id, number) not in known
    )
    version_ids = _version_ids()
    for position, each in enumerate(catalog.suites().values(), start=1):
        defaults = {"title": each.title, "description": each.description, "position": position}
        suite, created = Suite.objects.get_or_create(id=each.id, defaults=defaults)
        if created:
            suite.versions.set(version_ids[key] for key in each.versions.items())


def _version_ids() -> dict[tuple[str, int], int]:
    rows = CompetitionVersion.objects.values_list("competition_id", "number", "pk")
    return {(competition_id, number): pk for competition_id, number, pk in rows}


def _build_competition(spec: catalog.CatalogCompetition) -> Competition:
    return Competition(
        id=spec.id,
        title=spec.title,
        category=spec.category,
        complexity=spec.split if spec.split in Complexity.values else "",
        size_gb=spec.size_gb,
        known_issue=spec.known_issue,
        source_url=f"https://www.kaggle.com/c/{spec.id}",
    )


def _build_version(spec: catalog.CatalogCompetition, number: int) -> CompetitionVersion:
    return CompetitionVersion(
        competition_id=spec.id,
        number=number,
        metric=spec.metric,
        answers=spec.answers,
        answers_md5=spec.answers_md5,
        sample_submission=spec.sample_submission,
        sample_score=spec.sample_score if number == 1 else None,
        field_kind=FieldKind.HUMANS,
        field_size=spec.teams,
        field_scores=spec.percentiles,
        **asdict(spec.thresholds),
    )
