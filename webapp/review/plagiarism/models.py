from typing import Self

from django.conf import settings
from django.db import models

from benchmark.integrity.sources import Block, Source
from benchmark.integrity.winnowing import Fingerprints
from webapp.competitions.models import Competition
from webapp.core.tasks.steps import Stepped
from webapp.entries.models import Run

MAX_TITLE_CHARACTERS = 200


class RunCode(models.Model):
    """A run's fingerprints, so that its archive is read once."""

    run = models.OneToOneField(Run, models.CASCADE, primary_key=True, related_name="code")
    written_at = models.DateTimeField()  # decides which of two runs is the earlier
    known_at = models.DateTimeField(null=True)  # when other runs' checks could first see it
    compared_at = models.DateTimeField(null=True)
    unread_count = models.PositiveIntegerField(default=0)
    unread_reason = models.TextField(blank=True)  # of the first such file
    names = models.JSONField()
    marks = models.BinaryField()  # last, so that SQLite reads the rest without it

    def __str__(self) -> str:
        return f"Code of run {self.run_id}"

    @property
    def fingerprints(self) -> Fingerprints:
        return Fingerprints.from_bytes(self.names, self.marks)


class ReferenceQuerySet(models.QuerySet["Reference"]):
    def notebooks(self, competition_id: str) -> Self:
        return self.filter(competition=competition_id, is_boilerplate=False)

    def boilerplate(self, competition_id: str) -> Self:
        applies = models.Q(competition=competition_id) | models.Q(competition=None)
        return self.filter(applies, is_boilerplate=True)


class Reference(models.Model):
    """A notebook that runs must not copy or, as boilerplate, code that any run may contain."""

    competition = models.ForeignKey(
        Competition, models.CASCADE, null=True, blank=True, related_name="references"
    )
    is_boilerplate = models.BooleanField(default=False)
    title = models.CharField(max_length=MAX_TITLE_CHARACTERS)
    author = models.CharField(max_length=MAX_TITLE_CHARACTERS, blank=True)
    url = models.URLField(max_length=300, blank=True)
    digest = models.CharField(max_length=64)  # of its code
    tokens = models.PositiveIntegerField()
    added_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)
    marks = models.BinaryField()
    blocks = models.JSONField()  # its code, without prose and outputs

    objects = ReferenceQuerySet.as_manager()

    class Meta:
        ordering = ["pk"]
        constraints = [
            models.CheckConstraint(
                condition=models.Q(competition__isnull=False) | models.Q(is_boilerplate=True),
                name="only_boilerplate_is_for_all",
            ),
            models.UniqueConstraint(
                fields=["competition", "digest"], name="one_reference_per_code"
            ),
            models.UniqueConstraint(
                fields=["digest"],
                condition=models.Q(competition=None),
                name="one_general_boilerplate_per_code",
            ),
        ]

    def __str__(self) -> str:
        return self.title

    @property
    def fingerprints(self) -> Fingerprints:
        return Fingerprints.from_bytes([self.title], self.marks)

    @property
    def source(self) -> Source:
        return Source(self.title, tuple(Block(**block) for block in self.blocks))


class Fetch(Stepped):
    """The latest background download of a competition's notebooks from Kaggle."""

    task_name = "fetch_notebooks"

    competition = models.OneToOneField(Competition, models.CASCADE, related_name="notebook_fetch")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    slug = models.CharField(max_length=100)
    done = models.PositiveSmallIntegerField(default=0)
    total = models.PositiveSmallIntegerField(default=0)
    has_failed = models.BooleanField(default=False)
    report = models.TextField(blank=True)

    def __str__(self) -> str:
        return f"Fetch of {self.slug}"

    @property
    def is_running(self) -> bool:
        return self.due_at is not None
