from django.db import models

from webapp.competitions.models import Competition

MAX_NAME_LENGTH = 200


class MeasuredModel(models.Model):
    """A language model that `medalboard familiarity` has measured."""

    name = models.CharField(max_length=MAX_NAME_LENGTH, unique=True)
    source = models.TextField(help_text="Its name on the Hub, or its folder. Never made public.")

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name


class Familiarity(models.Model):
    """How well a model knows a competition's documents. Measuring again replaces it."""

    model = models.ForeignKey(MeasuredModel, models.CASCADE, related_name="familiarities")
    competition = models.ForeignKey(Competition, models.CASCADE, related_name="familiarities")
    value = models.FloatField(help_text="The mean probability of a token.")
    tokens = models.PositiveIntegerField()
    documents = models.PositiveSmallIntegerField()
    measured_at = models.DateTimeField(auto_now=True)

    class Meta:
        verbose_name_plural = "familiarities"
        constraints = [
            models.UniqueConstraint(fields=["model", "competition"], name="one_familiarity_each"),
            models.CheckConstraint(
                condition=models.Q(value__range=(0, 1)), name="familiarity_is_a_probability"
            ),
        ]

    def __str__(self) -> str:
        return f"{self.model} on {self.competition_id}"
