from django.conf import settings
from django.db import models

from webapp.core.steps import Stepped
from webapp.entries.models import Run


class AttemptState(models.TextChoices):
    STARTING = "starting"
    RUNNING = "running"
    ENDED = "ended"  # the agent had its turn, whatever it made of it
    LOST = "lost"  # our fault
    STOPPED = "stopped"  # by a cancellation, or because the site was shut down


LIVE_STATES = (AttemptState.STARTING, AttemptState.RUNNING)


class Attempt(Stepped):
    """One try at a run, in a sandbox of its own. Only our faults give a run another."""

    task_name = "advance_attempt"

    run = models.ForeignKey(Run, models.CASCADE, related_name="attempts")
    number = models.PositiveSmallIntegerField()
    state = models.CharField(
        max_length=10, choices=AttemptState, default=AttemptState.STARTING, db_index=True
    )
    note = models.TextField(blank=True)  # for operators: it may name paths on the host
    log_tail = models.TextField(blank=True)
    exit_code = models.IntegerField(null=True, blank=True)
    created_at = models.DateTimeField(auto_now_add=True)
    started_at = models.DateTimeField(null=True, blank=True)
    ended_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        ordering = ["run_id", "number"]
        constraints = [
            models.UniqueConstraint(fields=["run", "number"], name="one_attempt_per_number"),
            models.UniqueConstraint(
                fields=["run"],
                condition=models.Q(state__in=["starting", "running"]),
                name="one_live_attempt",
            ),
        ]

    def __str__(self) -> str:
        return f"Attempt {self.number} at run {self.run_id}"

    @property
    def sandbox_name(self) -> str:
        return f"medalboard-{settings.SITE_KEY}-run-{self.run_id}-{self.number}"

    @property
    def seconds(self) -> float | None:
        if self.started_at and self.ended_at:
            return (self.ended_at - self.started_at).total_seconds()
        return None
