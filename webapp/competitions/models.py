from collections.abc import Iterable
from pathlib import Path

from django.conf import settings
from django.db import models
from django.urls import reverse

import graders
from benchmark.catalog import KNOWN_ISSUES, Defect, corrections, defects, suites
from benchmark.medals import Placing, Thresholds, place
from benchmark.public_files import DESCRIPTION_FILE


class Complexity(models.TextChoices):
    LOW = "low"
    MEDIUM = "medium"
    HIGH = "high"


class Competition(models.Model):
    id = models.SlugField(primary_key=True, max_length=100)
    title = models.CharField(max_length=200)
    category = models.CharField(max_length=60, blank=True)
    complexity = models.CharField(max_length=10, choices=Complexity, blank=True)
    size_gb = models.FloatField(null=True, blank=True)
    known_issue = models.CharField(max_length=30, blank=True)
    known_issue_note = models.CharField(max_length=500, blank=True)
    licence = models.CharField(max_length=200, blank=True)
    source_url = models.URLField(blank=True)
    is_downloadable = models.BooleanField(
        default=False, help_text="Whether its licence lets visitors download the public files."
    )

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return self.title

    def get_absolute_url(self) -> str:
        return reverse("competition", args=[self.pk])

    @property
    def known_issue_text(self) -> str:
        kind = KNOWN_ISSUES.get(self.known_issue, "")
        return f"{kind} {self.known_issue_note}".strip() or self.known_issue

    @property
    def is_on_kaggle(self) -> bool:
        return self.source_url.startswith("https://www.kaggle.com/")

    @property
    def default_version(self) -> "CompetitionVersion":
        return pick_default_version(self.versions.all())


class FieldKind(models.TextChoices):
    HUMANS = "humans", "human teams"
    BASELINES = "baselines", "baseline models"


class CompetitionVersion(models.Model):
    """What a score means: answers, grader and thresholds. These never change.

    An import may fill in the description and the whole field, which the catalog cannot carry.
    A version that operators make has no row here until it is approved. A corrected version has
    one from the start, so that suites can list it, and its first install fixes its data.
    """

    competition = models.ForeignKey(Competition, models.PROTECT, related_name="versions")
    number = models.PositiveSmallIntegerField()
    changes = models.TextField(blank=True, help_text="From the version that it was based on.")
    description = models.TextField(blank=True)
    obfuscated_description = models.TextField(blank=True, help_text="Without its source's names.")

    metric = models.CharField(max_length=80)
    declared_grader = models.JSONField(
        null=True, blank=True, help_text="Empty for a grader that ships with Medalboard."
    )
    grader_version = models.PositiveSmallIntegerField(
        null=True, blank=True, help_text="Of a grader that ships. Empty means `number`."
    )
    is_corrected = models.BooleanField(
        default=False, help_text="Whether its data is what `prepare --corrected` makes."
    )
    answers = models.CharField(max_length=200, help_text="Relative to the prepared folder.")
    answers_md5 = models.CharField(max_length=32)
    data_digest = models.CharField(
        max_length=64, blank=True, help_text="Its manifest's, if a recipe prepared it here."
    )
    sample_submission = models.CharField(max_length=200)
    sample_score = models.FloatField(null=True, blank=True)

    lower_is_better = models.BooleanField()
    gold = models.FloatField()
    silver = models.FloatField()
    bronze = models.FloatField()
    median = models.FloatField()
    field_kind = models.CharField(max_length=10, choices=FieldKind)
    field_size = models.PositiveIntegerField()
    field_scores = models.JSONField(help_text="Best first: every score, or each percentile.")
    has_chosen_lines = models.BooleanField(
        default=False, help_text="Operators set its medal lines, in place of Kaggle's rules."
    )

    mended_issue = models.CharField(max_length=30, blank=True, help_text="One that it is free of.")
    retired_at = models.DateTimeField(null=True, blank=True)
    retired_reason = models.TextField(blank=True)

    class Meta:
        ordering = ["competition_id", "number"]
        constraints = [
            models.UniqueConstraint(
                fields=["competition", "number"], name="one_version_per_number"
            ),
            models.UniqueConstraint(
                fields=["competition"], condition=models.Q(is_corrected=True), name="one_correction"
            ),
        ]

    def __str__(self) -> str:
        return self.competition_id + (f" (version {self.number})" if self.number > 1 else "")

    def get_absolute_url(self) -> str:
        query = {"version": self.number} if self.number > 1 or self.is_retired else None
        return reverse("competition", args=[self.competition_id], query=query)

    @property
    def key(self) -> str:
        """The value that identifies this version in a form."""
        return self.competition_id + (f"@{self.number}" if self.number > 1 else "")

    @property
    def known_issue(self) -> str:
        issue = self.competition.known_issue
        return "" if issue == self.mended_issue else issue

    @property
    def known_issue_text(self) -> str:
        return self.competition.known_issue_text if self.known_issue else ""

    @property
    def known_issue_suffix(self) -> str:
        """A short note to append to its name, where there is no room for the full text."""
        return f" (known issue: {self.known_issue})" if self.known_issue else ""

    @property
    def defects(self) -> tuple[Defect, ...]:
        """The catalog describes MLE-bench's own files, so it says nothing of an operator's."""
        listed = defects().get(self.competition_id, ())
        if self.is_corrected:
            return tuple(each for each in listed if not each.correction)
        return () if self.data_digest else listed

    @property
    def mended_defects(self) -> tuple[Defect, ...]:
        return corrections().get(self.competition_id, ()) if self.is_corrected else ()

    @property
    def corrected_version(self) -> "CompetitionVersion | None":
        """The version that mends some of this one's faults."""
        if not any(each.correction for each in self.defects):
            return None
        return (
            self.competition.versions.only("competition", "number", "retired_at")
            .filter(is_corrected=True)
            .first()
        )

    @property
    def prepare_command(self) -> str:
        return f"medalboard prepare {self.competition_id}" + " --corrected" * self.is_corrected

    @property
    def is_defined(self) -> bool:
        """Only a corrected version that was never installed is not."""
        return bool(self.data_digest) or not self.is_corrected

    @property
    def is_retired(self) -> bool:
        return self.retired_at is not None

    @property
    def is_in_catalog(self) -> bool:
        return not self.declared_grader

    @property
    def thresholds(self) -> Thresholds:
        return Thresholds(self.gold, self.silver, self.bronze, self.median, self.lower_is_better)

    @property
    def grader(self) -> graders.Grader:
        if self.declared_grader:
            return graders.Grader.from_dict(self.declared_grader)
        return graders.get_grader(self.competition_id, self.grader_version or self.number)

    @property
    def is_installed(self) -> bool:
        return hasattr(self, "data")

    @property
    def is_gradable(self) -> bool:
        shipped = self.grader_version or self.number
        return bool(self.declared_grader) or graders.has_grader(self.competition_id, shipped)

    @property
    def is_open(self) -> bool:
        """Whether it can take uploads and runs."""
        return self.is_installed and self.is_gradable and not self.is_retired

    def merit(self, score: float) -> float:
        """A sort key for a score, which is lower for better scores."""
        return score if self.lower_is_better else -score

    def placing(self, score: float) -> Placing:
        return place(
            score, self.field_scores, teams=self.field_size, lower_is_better=self.lower_is_better
        )


def pick_default_version(versions: Iterable[CompetitionVersion]) -> CompetitionVersion:
    """The first that is not retired, since version 1's scores compare with published ones."""
    return min(versions, key=lambda each: (not each.is_defined, each.is_retired, each.number))


class InstalledData(models.Model):
    """Where a version's prepared files lie. They are referenced in place, never copied."""

    version = models.OneToOneField(CompetitionVersion, models.CASCADE, related_name="data")
    location = models.TextField(help_text="Absolute, or relative to MEDALBOARD_HOME.")
    checksums = models.JSONField(help_text="The md5 of each file that was checked, by its path.")
    installed_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        verbose_name_plural = "installed data"

    def __str__(self) -> str:
        return self.location

    @property
    def prepared_dir(self) -> Path:
        return Path(settings.HOME) / self.location

    @property
    def public_dir(self) -> Path:
        return self.prepared_dir / "public"

    @property
    def description_override(self) -> str:
        """The text to serve as description.md, if the folder's was written for another version."""
        is_replaced = self.version.changes and (self.public_dir / DESCRIPTION_FILE).is_file()
        return self.version.description if is_replaced else ""

    @property
    def answers_path(self) -> Path:
        return self.prepared_dir / self.version.answers


class UpstreamInstructions(models.Model):
    """MLE-bench's task prompt. A changed text gets a new row, so that an entry keeps its own."""

    text = models.TextField()
    is_obfuscated = models.BooleanField()

    class Meta:
        verbose_name_plural = "upstream instructions"

    def __str__(self) -> str:
        return f"MLE-bench's {'obfuscated ' * self.is_obfuscated}instructions"


class Suite(models.Model):
    """A frozen list of competition versions."""

    id = models.SlugField(primary_key=True, max_length=100)
    title = models.CharField(max_length=200)
    description = models.TextField(blank=True)
    position = models.PositiveSmallIntegerField(default=100)
    is_custom = models.BooleanField(default=False, help_text="Built by an operator.")
    versions = models.ManyToManyField(CompetitionVersion, related_name="suites")

    class Meta:
        ordering = ["position", "id"]

    def __str__(self) -> str:
        return self.title

    def get_absolute_url(self) -> str:
        return reverse("suite", args=[self.pk])

    @property
    def corrected_suite(self) -> str | None:
        """The id of the bundled suite that is free of this one's leaks."""
        return suites()[self.pk].corrected_suite if self.pk in suites() else None

    @property
    def leak_warning(self) -> str:
        if not self.corrected_suite:
            return ""
        return (
            f"{suites()[self.pk].leaks} of its competitions have known leaks. The suite "
            f"{self.corrected_suite} mends them or leaves them out."
        )
