from django.db import models

from webapp.core.steps import Stepped


class Leftover(Stepped):
    """A stored file that is needed no more, and that an outage kept from being deleted."""

    task_name = "remove_leftover"

    name = models.TextField()  # a whole folder's, if it ends with a slash

    def __str__(self) -> str:
        return self.name
