"""Importing a clone of upstream, and the data that it has prepared. An import can be repeated."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import astuple, dataclass, field
from pathlib import Path

from django.db.models import QuerySet

from benchmark import catalog
from benchmark.medals import Thresholds
from benchmark.public_files import DESCRIPTION_FILE
from benchmark.upstream import prepared
from benchmark.upstream.checkout import Checkout
from benchmark.upstream.errors import UpstreamError, collect_errors
from benchmark.upstream.text_files import read_text
from webapp.competitions.models import CompetitionVersion, InstalledData, UpstreamInstructions
from webapp.competitions.selectors import get_upstream_instructions


@dataclass
class ImportReport:
    leaderboards: int = 0
    descriptions: int = 0
    new_fields: list[str] = field(default_factory=list)  # whose human scores became exact
    installed: list[str] = field(default_factory=list)
    refused: list[str] = field(default_factory=list)  # data that is there, but is not upstream's
    warnings: list[str] = field(default_factory=list)


def import_checkout(
    checkout: Checkout, *, data_dir: Path, on_read: Callable[[int], object] = lambda _: None
) -> ImportReport:
    """Import every competition. A bad file is reported, and does not stop the rest."""
    report = ImportReport()
    import_instructions(checkout, report)
    for spec in catalog.competitions().values():
        folder = prepared.prepared_dir(data_dir.resolve(), spec.id)
        import_texts(checkout, spec, folder, report)
        if folder.is_dir():
            with collect_errors(report.refused):
                _verify_and_install(checkout, spec, folder, on_read)
                report.installed.append(spec.id)
                if not (folder / "public" / DESCRIPTION_FILE).exists():
                    report.warnings.append(
                        f"{folder / 'public'} has no description.md for agents to read. "
                        f"`medalboard prepare {spec.id}` fetches it."
                    )
                report.warnings += unreadable_by_agents(folder / "public")
    return report


def import_instructions(checkout: Checkout, report: ImportReport) -> None:
    for obfuscated in (False, True):
        with collect_errors(report.warnings):
            text = checkout.instructions(obfuscated=obfuscated) or ""
            stored = get_upstream_instructions(obfuscated=obfuscated)
            if text.strip() and not (stored and stored.text == text):
                UpstreamInstructions.objects.create(text=text, is_obfuscated=obfuscated)


def import_texts(
    checkout: Checkout, spec: catalog.CatalogCompetition, folder: Path, report: ImportReport
) -> None:
    """The human leaderboard and both descriptions. `folder` is the prepared one."""
    with collect_errors(report.warnings):
        _import_leaderboard(checkout, spec, report)
    with collect_errors(report.warnings):
        report.descriptions += _import_description(checkout, spec, folder)
    with collect_errors(report.warnings):
        if text := checkout.description(spec.id, obfuscated=True):
            _catalog_versions(spec).update(obfuscated_description=text)


def _import_leaderboard(
    checkout: Checkout, spec: catalog.CatalogCompetition, report: ImportReport
) -> None:
    scores = checkout.leaderboard(spec.id)
    if scores is None:
        return
    lower_is_better = spec.thresholds.lower_is_better
    found = Thresholds.from_field(scores, lower_is_better=lower_is_better)
    same_lines = all(map(math.isclose, astuple(found), astuple(spec.thresholds)))
    if len(scores) != spec.teams or not same_lines:
        raise UpstreamError(
            f"The leaderboard of {spec.id} does not give the catalog's {spec.teams} teams and "
            "medal lines, so it was left out. Restore it with `git checkout`."
        )
    report.leaderboards += 1
    scores.sort(reverse=not lower_is_better)
    stored = _catalog_versions(spec).values_list("field_scores", flat=True)
    if any(known != scores for known in stored):
        _catalog_versions(spec).update(field_scores=scores)
        report.new_fields.append(spec.id)


def _catalog_versions(spec: catalog.CatalogCompetition) -> QuerySet[CompetitionVersion]:
    """Leaves out operators' versions, which have a field and a description of their own."""
    return CompetitionVersion.objects.filter(competition_id=spec.id, declared_grader__isnull=True)


def _import_description(checkout: Checkout, spec: catalog.CatalogCompetition, folder: Path) -> bool:
    text = checkout.description(spec.id) or read_text(folder / "public" / DESCRIPTION_FILE)
    if text:
        _catalog_versions(spec).update(description=text)
    return bool(text)


def _verify_and_install(
    checkout: Checkout,
    spec: catalog.CatalogCompetition,
    folder: Path,
    on_read: Callable[[int], object],
) -> None:
    # The answers must be those that the catalog's thresholds and scores were made for.
    checksums = checkout.checksums(spec.id) | {spec.answers: spec.answers_md5}
    try:
        prepared.verify(folder, checksums, on_read)
    except UpstreamError:
        # Data that changed since it was installed must not be graded against any longer.
        versions = _published_versions(spec)
        InstalledData.objects.filter(version__in=versions, location=str(folder)).delete()
        raise
    install_data(spec, folder, checksums)


def install_data(
    spec: catalog.CatalogCompetition, folder: Path, checksums: Mapping[str, str]
) -> None:
    """Open the competition on a folder that has just been verified."""
    for version in _published_versions(spec):
        defaults = {"location": str(folder), "checksums": checksums}
        InstalledData.objects.update_or_create(version=version, defaults=defaults)


def _published_versions(spec: catalog.CatalogCompetition) -> QuerySet[CompetitionVersion]:
    """Those whose data is MLE-bench's own, whatever their grader."""
    return CompetitionVersion.objects.filter(
        competition_id=spec.id, answers_md5=spec.answers_md5, data_digest=""
    )


def unreadable_by_agents(public: Path) -> Iterator[str]:
    if hidden := prepared.hidden_from_agents(public):
        yield (
            f"Agents will not be able to read {', '.join(hidden[:5])} in {public}. "
            "Run `chmod -R a+rX` on that folder, and replace any link that leads out of it."
        )
