from django.db import models

from webapp.competitions.models import Suite
from webapp.core.steps import Stepped


class SuiteBuild(Stepped):
    """Puts the entries that already cover a new suite on its board, a few at a time."""

    task_name = "fill_board"

    suite = models.OneToOneField(Suite, models.CASCADE, related_name="build")
    last_entry_id = models.PositiveBigIntegerField(default=0)

    def __str__(self) -> str:
        return f"Build of {self.suite_id}"
