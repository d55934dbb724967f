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

    def __str__(self) -> str:
        return f"Inspection of run {self.run_id}"


class Check(models.Model):
    """What one detector made of a run. Without this row, the run was not checked."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="checks")
    kind = models.CharField(max_length=20, choices=Kind)
    outcome = models.CharField(max_length=10, choices=Outcome, default=Outcome.PENDING)
    note = models.TextField(blank=True)
    checked_at = models.DateTimeField(null=True, blank=True)
    round = models.PositiveIntegerField(default=1)  # a verdict from an earlier one is stale

    class Meta:
        ordering = ["pk"]
        constraints = [models.UniqueConstraint(fields=["run", "kind"], name="one_check_per_kind")]

    def __str__(self) -> str:
        return f"The {self.kind} check of run {self.run_id}"


class JudgeCall(models.Model):
    """One request to the judge. It is written down before it is sent, as it may be paid for."""

    class Ending(models.TextChoices):
        ANSWERED = "answered"
        UNUSABLE = "unusable"  # malformed, or with invented quotes
        UNAVAILABLE = "unavailable"  # no reply, or one that says to come back
        REFUSED = "refused"  # as it would be again

    run = models.ForeignKey(Run, models.CASCADE, related_name="judge_calls")
    round = models.PositiveIntegerField()  # of the run's check
    question = models.CharField(max_length=64)  # a digest of the model, prompt and chunk
    ending = models.CharField(max_length=12, choices=Ending, default=Ending.UNAVAILABLE)
    findings = models.JSONField(default=list)  # each a `review.verdicts.Quote`
    failure = models.TextField(blank=True)
    retry_at = models.DateTimeField(null=True, blank=True)
    created_at = models.DateTimeField(auto_now_add=True, db_index=True)

    class Meta:
        ordering = ["pk"]

    def __str__(self) -> str:
        return f"Call {self.pk} to the judge"
