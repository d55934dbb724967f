"""Choosing what to measure, and keeping the results."""

from dataclasses import dataclass, field
from pathlib import Path

from django.db import transaction

from benchmark.contamination.familiarity import FamiliarityScore, list_folder, read_documents
from benchmark.contamination.language_model import CannotMeasure
from benchmark.sandbox.gpus import DriverMismatch, working_gpus
from webapp.competitions.models import Competition, CompetitionVersion, Suite
from webapp.contamination.models import MAX_NAME_LENGTH, Familiarity, MeasuredModel
from webapp.workers.models import Worker


@dataclass
class Corpus:
    documents: dict[str, list[str]]  # by competition, with its description first
    undescribed: int  # how many requested competitions have no description
    warnings: list[str] = field(default_factory=list)


def default_device() -> str | None:
    """The CPU if a worker offers this machine's GPUs, since agents need their memory."""
    offered = {gpu.uuid for worker in Worker.objects.all() for gpu in worker.gpu_list}
    try:
        return "cpu" if any(gpu.uuid in offered for gpu in working_gpus()) else None
    except DriverMismatch:
        return "cpu"


def gather_documents(*, suite_id: str | None = None, folder: Path | None = None) -> Corpus:
    """Read all documents up front, so that a bad file is refused before anything is measured."""
    competitions = Competition.objects.all()
    if suite_id is not None:
        suites = list(Suite.objects.values_list("pk", flat=True))
        if suite_id not in suites:
            raise CannotMeasure(f"There is no suite {suite_id}. Choose from {', '.join(suites)}.")
        competitions = competitions.filter(versions__suites=suite_id).distinct()
    # The earliest description is the likeliest to have been trained on, whatever the suite.
    versions = CompetitionVersion.objects.filter(competition__in=competitions)
    documents: dict[str, list[str]] = {}
    for competition_id, text in versions.values_list("competition_id", "description"):
        if text.strip():
            documents.setdefault(competition_id, [text])
    if not documents:
        raise CannotMeasure(
            "None of these competitions has a description yet. "
            "`medalboard prepare` fetches them with the data."
        )
    corpus = Corpus(documents, undescribed=competitions.count() - len(documents))
    if folder is not None:
        _add_folder_documents(corpus, folder, set(competitions.values_list("pk", flat=True)))
    return corpus


def _add_folder_documents(corpus: Corpus, folder: Path, requested: set[str]) -> None:
    known = set(Competition.objects.values_list("pk", flat=True))
    for path in list_folder(folder):
        if path.name in corpus.documents:
            corpus.documents[path.name] += read_documents(path, corpus.warnings)
        elif path.name in requested:
            corpus.warnings.append(f"Left out {path}: that competition has no description.")
        elif path.name not in known:
            corpus.warnings.append(f"Left out {path}: no competition has that id.")
    # Going on would replace fuller results with those of the descriptions alone.
    if all(len(documents) == 1 for documents in corpus.documents.values()):
        example = folder / next(iter(corpus.documents)) / "post.md"
        raise CannotMeasure(
            f"{folder} has no document for these competitions. Lay them out like {example}."
        )


def require_usable_name(*, name: str, source: str) -> None:
    if not (name.strip() and name.isprintable() and len(name) <= MAX_NAME_LENGTH):
        raise CannotMeasure(f"A model's name is one line of 1 to {MAX_NAME_LENGTH} characters.")
    if other := MeasuredModel.objects.filter(name=name).exclude(source=source).first():
        raise CannotMeasure(
            f"The name {name} already stands for {other.source}. Choose another with --name, "
            "or delete that measured model at /admin/."
        )


@transaction.atomic
def save_familiarity(
    *, name: str, source: str, competition_id: str, measure: FamiliarityScore
) -> None:
    require_usable_name(name=name, source=source)
    model, _ = MeasuredModel.objects.get_or_create(name=name, source=source)
    Familiarity.objects.update_or_create(
        model=model,
        competition_id=competition_id,
        defaults={
            "value": measure.familiarity,
            "tokens": measure.tokens,
            "documents": measure.documents,
        },
    )
