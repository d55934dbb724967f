from django.db import models

from webapp.entries.models.run import Run


class Snapshot(models.Model):
    """A run's submission from `at_s` until the next snapshot. It never decides the run's medal."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="snapshots")
    at_s = models.PositiveIntegerField()
    file = models.FileField(blank=True)  # there was none
    sha256 = models.CharField(max_length=64, blank=True)
    is_graded = models.BooleanField(default=False)
    has_medal = models.BooleanField(null=True)  # unknown, if its grading failed

    class Meta:
        ordering = ["run_id", "at_s"]
        constraints = [
            models.UniqueConstraint(fields=["run", "at_s"], name="one_snapshot_per_moment")
        ]

    def __str__(self) -> str:
        return f"Run {self.run_id} after {self.at_s} s"
