"""Loads a freshly built starter suite into the database."""

from collections.abc import Iterable
from dataclasses import asdict
from typing import TYPE_CHECKING

from django.conf import settings

from benchmark.upstream.prepared import file_md5
from webapp.competitions.models import (
    Competition,
    CompetitionVersion,
    FieldKind,
    InstalledData,
    Suite,
)

if TYPE_CHECKING:  # importing it loads scikit-learn
    from benchmark.starter import StarterCompetition

SUITE_ID = "starter"
DESCRIPTION = (
    "Small competitions on real data, ready without a download. No humans competed in them, so "
    "their medal lines come from a field of baseline models, trained and scored on this site."
)


def has_starter_suite() -> bool:
    return Suite.objects.filter(pk=SUITE_ID).exists()


def add_starter_suite(competitions: Iterable["StarterCompetition"]) -> Suite:
    suite = Suite.objects.create(id=SUITE_ID, title="Starter", description=DESCRIPTION, position=0)
    suite.versions.set([_add_competition(built) for built in competitions])
    return suite


def _add_competition(built: "StarterCompetition") -> CompetitionVersion:
    prepared = built.prepared_dir
    checksums = {
        str(path.relative_to(prepared)): file_md5(path) for path in prepared.glob("*/*.csv")
    }
    competition = Competition.objects.create(
        id=built.id,
        title=built.title,
        category=built.category,
        known_issue="public-source",
        is_downloadable=True,
    )
    version = CompetitionVersion.objects.create(
        competition=competition,
        number=1,
        description=built.description,
        metric=built.metric_label,
        declared_grader=built.grader.to_dict(),
        answers=built.answers,
        answers_md5=checksums[built.answers],
        sample_submission=built.sample_submission,
        sample_score=built.sample_score,
        field_kind=FieldKind.BASELINES,
        field_size=len(built.field),
        field_scores=built.field,
        **asdict(built.thresholds),
    )
    # Kept relative where it can be, so that the home folder can move.
    inside_home = prepared.is_relative_to(settings.HOME)
    location = prepared.relative_to(settings.HOME) if inside_home else prepared
    InstalledData.objects.create(version=version, location=str(location), checksums=checksums)
    return version
