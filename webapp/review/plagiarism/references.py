"""Uploading, fetching and removing reference notebooks and boilerplate."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from django.core.exceptions import PermissionDenied, ValidationError
from django.core.files import File
from django.db import transaction

from benchmark import kaggle
from benchmark.integrity.fingerprints import MAX_CHARACTERS, fingerprint_each
from benchmark.integrity.similarity import MIN_TOKENS, Comparison, union
from benchmark.integrity.sources import MAX_FILE_BYTES, Source, UnreadableCode, read_source
from benchmark.integrity.winnowing import Fingerprints
from benchmark.kaggle.notebooks import fetch_notebooks
from graders.process import WorkFailed
from graders.report import quoted
from graders.units import MIB
from webapp.accounts.models import User
from webapp.competitions.forms import parse_fetchable_slug
from webapp.competitions.models import Competition
from webapp.core.tasks.steps import schedule
from webapp.review.inspections import rerun_checks
from webapp.review.models import Check
from webapp.review.plagiarism.models import MAX_TITLE_CHARACTERS, Fetch, Reference

MAX_FILES = 100  # Django's own limit on a request
MAX_UPLOAD_BYTES = 256 * MIB
MAX_REFERENCES = 2000  # for one competition, or for all competitions


@dataclass(frozen=True)
class ReferenceFile:
    title: str
    file_name: str
    content: bytes
    author: str = ""
    url: str = ""


@dataclass(frozen=True)
class AddResult:
    count: int
    left_out: list[str]  # a sentence for each

    def __str__(self) -> str:
        return " ".join([f"Added: {self.count}.", *self.left_out])


def upload_references(
    *,
    user: User,
    competition: Competition | None,
    uploads: Sequence[File[Any]],
    is_boilerplate: bool,
) -> AddResult:
    files = [
        ReferenceFile(file.name or "", file.name or "", file.read(MAX_FILE_BYTES + 1))
        for file in uploads
    ]
    return add_references(
        user=user, competition=competition, offered=files, is_boilerplate=is_boilerplate
    )


def add_references(
    *,
    user: User,
    competition: Competition | None,
    offered: Sequence[ReferenceFile],
    is_boilerplate: bool = False,
) -> AddResult:
    """Add the files that can be used, and report those that were left out."""
    if is_boilerplate:
        _require_operator(user)
    readable, left_out = _read_sources(offered)
    try:
        all_fingerprints = fingerprint_each([source for _, source in readable]) if readable else []
    except WorkFailed as failure:
        raise ValidationError(f"The files could not be read. {failure}") from None
    count = 0
    with transaction.atomic():
        free_slots = MAX_REFERENCES - Reference.objects.filter(competition=competition).count()
        for (each, source), fingerprints in zip(readable, all_fingerprints, strict=True):
            fields = _reference_fields(each, source, fingerprints)
            if fields["tokens"] < (1 if is_boilerplate else MIN_TOKENS):
                left_out.append(f"{quoted(each.title)} has too little code to be matched.")
                continue
            if count >= free_slots:
                raise ValidationError(
                    f"That would pass the limit of {MAX_REFERENCES:,} files. Remove some first."
                )
            reference, is_new = Reference.objects.get_or_create(
                competition=competition,
                digest=_code_digest(source),
                defaults={**fields, "added_by": user, "is_boilerplate": is_boilerplate},
            )
            count += is_new
            if not is_new:
                kind = "boilerplate" if reference.is_boilerplate else "a reference notebook"
                left_out.append(f"{quoted(each.title)} is here already, as {kind}.")
        if count:
            _recheck_runs(competition)
    return AddResult(count, left_out)


@transaction.atomic
def remove_references(*, user: User, competition: Competition | None, ids: Sequence[int]) -> int:
    _require_operator(user)
    count, _ = Reference.objects.filter(competition=competition, pk__in=ids).only("pk").delete()
    if count:
        _recheck_runs(competition)
    return count


@transaction.atomic
def start_fetch(*, user: User, competition: Competition, address: str) -> Fetch:
    slug = parse_fetchable_slug(address)
    Fetch.objects.filter(competition=competition, due_at=None).delete()
    fetch, is_new = Fetch.objects.get_or_create(
        competition=competition, defaults={"user": user, "slug": slug}
    )
    if not is_new:
        raise ValidationError("Its notebooks are being fetched already.")
    schedule(fetch)
    return fetch


def run_fetch(fetch: Fetch) -> None:
    row = Fetch.objects.filter(pk=fetch.pk)

    def on_progress(_: str, done: int, total: int) -> None:
        row.update(done=done, total=total)

    files, left_out, problem = [], [], ""
    try:
        for each in fetch_notebooks(fetch.slug, on_progress):
            if each.problem:
                left_out.append(f"{quoted(each.title)} {each.problem}.")
            else:
                credit = {"author": each.author, "url": each.url}
                files.append(ReferenceFile(each.title, each.file_name, each.content, **credit))
    except kaggle.KaggleError as error:
        problem = str(error)
    if not (files or left_out):
        report = problem or f"Kaggle lists no notebooks for `{fetch.slug}`."
        row.update(has_failed=True, report=report)
        return
    try:
        added = str(add_references(user=fetch.user, competition=fetch.competition, offered=files))
    except ValidationError as error:
        added, problem = "", " ".join(error.messages)
    row.update(has_failed=bool(problem), report=" ".join(filter(None, [problem, added, *left_out])))


def fail_fetch(fetch: Fetch, error: Exception) -> None:
    report = "The fetch failed on our side. The site's log has the cause."
    Fetch.objects.filter(pk=fetch.pk).update(has_failed=True, report=report)


def _require_operator(user: User) -> None:
    """A reviewer could otherwise excuse their own copy, before any flag is raised."""
    if not user.is_staff:
        raise PermissionDenied("Only an operator may add boilerplate or remove a file.")


def _read_sources(
    files: Sequence[ReferenceFile],
) -> tuple[list[tuple[ReferenceFile, Source]], list[str]]:
    readable, left_out, characters = [], [], 0
    for each in files:
        try:
            source = read_source(each.file_name, each.content)
            if characters + source.characters > MAX_CHARACTERS:
                raise UnreadableCode("is past the limit for one go, so add it again")
        except UnreadableCode as problem:
            left_out.append(f"{quoted(each.title)} {problem}.")
        else:
            characters += source.characters
            readable.append((each, source))
    return readable, left_out


def _reference_fields(
    file: ReferenceFile, source: Source, fingerprints: Fingerprints
) -> dict[str, Any]:
    return {
        "title": _clean_label(file.title),
        "author": _clean_label(file.author),
        "url": file.url,
        "tokens": Comparison(fingerprints, union([])).size,
        "marks": fingerprints.marks.tobytes(),
        "blocks": [asdict(block) for block in source.blocks],
    }


def _clean_label(text: str) -> str:
    return "".join(filter(str.isprintable, " ".join(text.split())))[:MAX_TITLE_CHARACTERS]


def _code_digest(source: Source) -> str:
    return hashlib.sha256("\0".join(block.text for block in source.blocks).encode()).hexdigest()


def _recheck_runs(competition: Competition | None) -> None:
    checks = Check.objects.filter(kind="plagiarism")
    rerun_checks(checks.filter(run__version__competition=competition) if competition else checks)
