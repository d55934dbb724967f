from django.db import models

from webapp.core.steps import Stepped
from webapp.entries.models import Run
from webapp.review.models.flag import Kind


class Outcome(models.TextChoices):
    PENDING = "pending", "Not checked yet"
    UNCHECKED = "unchecked", "Not checked"
    CLEAN = "clean", "Nothing found"
    FLAGGED = "flagged", "Flagged"


class Inspection(Stepped):
    """The detectors' work on one run."""

    task_name = "inspect_run"

    run = models.OneToOneField(Run, models.CASCADE, primary_key=True, related_name="inspection")
    predictions_digest = models.CharField(max_length=64, blank=True, db_index=True)

    def __str__(self) -> str:
        return f"Inspection of run {self.run_id}"


class Check(models.Model):
    """What one detector made of a run. Without this row, the run was not checked."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="checks")
    kind = models.CharField(max_length=20, choices=Kind)
    outcome = models.CharField(max_length=10, choices=Outcome, default=Outcome.PENDING)
    note = models.TextField(blank=True)
    checked_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        ordering = ["pk"]
        constraints = [models.UniqueConstraint(fields=["run", "kind"], name="one_check_per_kind")]

    def __str__(self) -> str:
        return f"The {self.kind} check of run {self.run_id}"
