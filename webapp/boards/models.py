from django.db import models

from benchmark.rates import MIN_SEEDS, Rate
from webapp.competitions.models import Suite
from webapp.entries.models import Entry


class Standing(models.Model):
    """An entry's figures on a suite that it covers. They can always be rebuilt from its runs."""

    entry = models.ForeignKey(Entry, models.CASCADE, related_name="standings")
    suite = models.ForeignKey(Suite, models.CASCADE, related_name="standings")
    seeds = models.PositiveIntegerField()
    padded = models.BooleanField(help_text="Some competitions have fewer runs than seeds.")
    unfinished_runs = models.PositiveIntegerField()
    failed_runs = models.PositiveIntegerField()
    rates = models.JSONField(help_text="The mean and standard error of each rate, in percent.")
    pass_at_k = models.JSONField(help_text="Percentages for k = 1, 2, …")

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["suite", "entry"], name="one_standing_per_suite")
        ]

    def __str__(self) -> str:
        return f"Entry {self.entry_id} on {self.suite_id}"

    @property
    def is_complete(self) -> bool:
        return not (self.unfinished_runs or self.failed_runs)

    @property
    def is_provisional(self) -> bool:
        return self.seeds < MIN_SEEDS

    @property
    def board_rates(self) -> list[Rate]:
        """In the order of a board's columns."""
        names = ("any_medal", "gold", "silver", "bronze", "above_median", "valid", "made")
        return [Rate(**self.rates[name]) for name in names]
