"""Adding and removing reference notebooks and boilerplate."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from django.core.exceptions import PermissionDenied, ValidationError
from django.core.files import File
from django.db import transaction

from benchmark.integrity.reading import MAX_CHARACTERS, fingerprint_each
from benchmark.integrity.similarity import MIN_TOKENS, Comparison, union
from benchmark.integrity.sources import MAX_FILE_BYTES, Source, UnreadableCode, read_source
from benchmark.integrity.winnowing import Fingerprints
from graders.process import WorkFailed
from graders.report import quoted
from graders.units import MIB
from webapp.accounts.models import User
from webapp.competitions.models import Competition
from webapp.review.inspecting import check_again
from webapp.review.models import Check, Kind
from webapp.review.plagiarism.models import MAX_TITLE_CHARACTERS, Reference

MAX_FILES = 100  # Django's own limit on a request
MAX_UPLOAD_BYTES = 256 * MIB
MAX_REFERENCES = 2000  # of a competition, or for all


@dataclass(frozen=True)
class Offered:
    title: str
    file_name: str
    content: bytes
    author: str = ""
    url: str = ""


@dataclass(frozen=True)
class Added:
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
) -> Added:
    offered = [
        Offered(file.name or "", file.name or "", file.read(MAX_FILE_BYTES + 1)) for file in uploads
    ]
    return add_references(
        user=user, competition=competition, offered=offered, is_boilerplate=is_boilerplate
    )


def add_references(
    *,
    user: User,
    competition: Competition | None,
    offered: Sequence[Offered],
    is_boilerplate: bool = False,
) -> Added:
    """A file that cannot be used is left out, and the rest are kept."""
    if is_boilerplate:
        _require_operator(user)
    readable, left_out = _read(offered)
    try:
        prints = fingerprint_each([source for _, source in readable]) if readable else []
    except WorkFailed as failure:
        raise ValidationError(f"The files could not be read. {failure}") from None
    count = 0
    with transaction.atomic():
        room = MAX_REFERENCES - Reference.objects.filter(competition=competition).count()
        for (each, source), fingerprints in zip(readable, prints, strict=True):
            fields = _fields(each, source, fingerprints)
            if fields["tokens"] < (1 if is_boilerplate else MIN_TOKENS):
                left_out.append(f"{quoted(each.title)} has too little code to be matched.")
                continue
            if count >= room:
                raise ValidationError(
                    f"That would pass the limit of {MAX_REFERENCES:,} files. Remove some first."
                )
            reference, is_new = Reference.objects.get_or_create(
                competition=competition,
                digest=_digest(source),
                defaults={**fields, "added_by": user, "is_boilerplate": is_boilerplate},
            )
            count += is_new
            if not is_new:
                kind = "boilerplate" if reference.is_boilerplate else "a reference notebook"
                left_out.append(f"{quoted(each.title)} is here already, as {kind}.")
        if count:
            _check_again(competition)
    return Added(count, left_out)


@transaction.atomic
def remove_references(*, user: User, competition: Competition | None, ids: Sequence[int]) -> int:
    _require_operator(user)
    count, _ = Reference.objects.filter(competition=competition, pk__in=ids).only("pk").delete()
    if count:
        _check_again(competition)
    return count


def _require_operator(user: User) -> None:
    """A reviewer could otherwise excuse their own copy, before any flag is raised."""
    if not user.is_staff:
        raise PermissionDenied("Only an operator may add boilerplate or remove a file.")


def _read(offered: Sequence[Offered]) -> tuple[list[tuple[Offered, Source]], list[str]]:
    readable, left_out, characters = [], [], 0
    for each in offered:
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


def _fields(offered: Offered, source: Source, fingerprints: Fingerprints) -> dict[str, Any]:
    return {
        "title": _label(offered.title),
        "author": _label(offered.author),
        "url": offered.url,
        "tokens": Comparison(fingerprints, union([])).size,
        "marks": fingerprints.marks.tobytes(),
        "blocks": [asdict(block) for block in source.blocks],
    }


def _label(text: str) -> str:
    return "".join(filter(str.isprintable, " ".join(text.split())))[:MAX_TITLE_CHARACTERS]


def _digest(source: Source) -> str:
    return hashlib.sha256("\0".join(block.text for block in source.blocks).encode()).hexdigest()


def _check_again(competition: Competition | None) -> None:
    checks = Check.objects.filter(kind=Kind.PLAGIARISM)
    check_again(checks.filter(run__version__competition=competition) if competition else checks)
