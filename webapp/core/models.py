from django.db import models

from webapp.core.tasks.steps import Stepped


class PendingDeletion(Stepped):
    """A stored file that is no longer needed, and that an outage kept from being deleted."""

    task_name = "remove_leftover"

    name = models.TextField()  # a whole folder's, if it ends with a slash

    class Meta:
        db_table = "core_leftover"

    def __str__(self) -> str:
        return self.name


class Heartbeat(models.Model):
    """When a service that keeps no other record was last at work."""

    service = models.CharField(primary_key=True, max_length=20)
    seen_at = models.DateTimeField()

    class Meta:
        db_table = "operations_pulse"

    def __str__(self) -> str:
        return f"Heartbeat of the {self.service}"


class GradingTimes(models.Model):
    """One bucket of the histogram of grading times, which all graders add to."""

    up_to_s = models.FloatField(primary_key=True)
    count = models.PositiveBigIntegerField(default=0)
    total_s = models.FloatField(default=0)

    class Meta:
        db_table = "operations_gradingtimes"

    def __str__(self) -> str:
        return f"Gradings of up to {self.up_to_s:g} s"
