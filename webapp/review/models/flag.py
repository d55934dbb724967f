from django.db import models
from django.urls import reverse

from webapp.entries.models import Run


class Kind(models.TextChoices):
    """One for each detector."""

    DUPLICATE = "duplicate", "Same predictions"
    TOO_GOOD = "too-good", "Score too good"
    NETWORK = "network", "Blocked network attempts"
    VALIDATOR = "validator", "Many validator calls"
    PLAGIARISM = "plagiarism", "Plagiarism"
    RULES = "rules", "Rule violation"


class FlagState(models.TextChoices):
    OPEN = "open"
    CLEARED = "cleared"
    UPHELD = "upheld"


class Flag(models.Model):
    """A detector's suspicion. It changes no result, and only reviewers see it."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="flags")
    kind = models.CharField(max_length=20, choices=Kind)
    summary = models.TextField()
    evidence = models.JSONField(default=dict)  # a `review.verdicts.Evidence`
    state = models.CharField(max_length=10, choices=FlagState, default=FlagState.OPEN)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["pk"]
        indexes = [models.Index(fields=["state", "id"], name="flags_by_state")]
        constraints = [
            models.UniqueConstraint(
                fields=["run", "kind"], condition=models.Q(state="open"), name="one_open_flag"
            )
        ]

    def __str__(self) -> str:
        return f"Flag {self.pk}"

    def get_absolute_url(self) -> str:
        return reverse("flag", args=[self.pk])
