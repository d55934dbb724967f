from django.db import models
from django.db.models.fields.files import FieldFile
from django.utils.formats import date_format
from django.utils.text import get_text_list

from webapp.entries.models.run import Run


class Artefact(models.TextChoices):
    """What pruning can take from a run. All but the last are its fields."""

    LOG = "log", "log"
    KEPT_FILES = "kept_files", "kept files"
    TRANSCRIPT = "transcript", "model calls"
    SUBMISSION = "submission", "submission"
    SNAPSHOTS = "snapshots", "snapshots' files"


class Pruning(models.Model):
    """The files that a run had, and that were removed for their age."""

    run = models.OneToOneField(Run, models.CASCADE, primary_key=True, related_name="pruning")
    artefacts = models.JSONField(default=list)
    pruned_at = models.DateTimeField()

    class Meta:
        db_table = "operations_pruning"

    def __str__(self) -> str:
        return f"Pruning of run {self.run_id}"

    @property
    def sentence(self) -> str:
        names = get_text_list([each.label for each in Artefact if each in self.artefacts], "and")
        return f"Pruned to save space on {date_format(self.pruned_at, 'j F Y')}: its {names}."


def pruning_of(run: Run) -> Pruning | None:
    """A regraded copy shares its original's submission, and has no other file."""
    pruning = Pruning.objects.filter(run=run.original_id or run.pk).first()
    if pruning is None or run.original_id is None:
        return pruning
    if Artefact.SUBMISSION in pruning.artefacts:
        return Pruning(artefacts=[Artefact.SUBMISSION.value], pruned_at=pruning.pruned_at)
    return None


def pruned_of(run: Run) -> list[str]:
    pruning = pruning_of(run)
    return list(pruning.artefacts) if pruning else []


def why_missing(file: FieldFile) -> str:
    """For one of a run's file fields that is empty."""
    pruning = pruning_of(file.instance) if isinstance(file.instance, Run) else None
    if pruning and file.field.name in pruning.artefacts:
        return pruning.sentence
    return "This run has no such file."
