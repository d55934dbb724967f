from collections.abc import Callable
from typing import Self

from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models

from benchmark.sandbox import mirror_rules
from graders.units import GIB
from webapp.workers.models import Attempt

MAX_RUN_LIMIT_GB = 100_000


def default_publishers() -> str:
    return "\n".join(mirror_rules.DEFAULT_PUBLISHERS)


def _check(parse: Callable[[str], object], text: str) -> None:
    try:
        parse(text)
    except ValueError as error:
        raise ValidationError(str(error)) from None


def validate_publishers(text: str) -> None:
    _check(mirror_rules.parse_publishers, text)


def validate_source(text: str) -> None:
    _check(mirror_rules.source_url, text)


class MirrorRules(models.Model):
    """The site has one row at most. Without it, the defaults hold: use `load()`."""

    id = models.PositiveSmallIntegerField(primary_key=True, default=1, editable=False)
    publishers = models.TextField(
        blank=True,
        default=default_publishers,
        validators=[validate_publishers],
        help_text="Whose Hugging Face models agents may fetch, one on each line: timm for all of "
        "its models, or timm/resnet18.a1_in1k for one. List none that strangers can join.",
    )
    package_index = models.CharField(
        max_length=300,
        blank=True,
        validators=[validate_source],
        help_text="As pip's --index-url. Empty takes the one that each GPU host's pip uses.",
    )
    hub = models.CharField(
        "model hub",
        max_length=300,
        blank=True,
        validators=[validate_source],
        help_text="As HF_ENDPOINT. Empty takes each GPU host's own, or huggingface.co.",
    )
    trust_undated = models.BooleanField(
        "trust files without a date",
        default=False,
        help_text="Tick it only if no entrant can get a file into your sources. Otherwise such a "
        "file is served to entries that were launched after the host first saw it.",
    )
    cache_only = models.BooleanField(
        "serve only the cache",
        default=False,
        help_text="For a site with no internet. Fill the cache with `medalboard mirror add`.",
    )
    allow_pytorch = models.BooleanField(
        "allow PyTorch's download host",
        default=True,
        help_text="torchvision and torch.hub fetch weights from it, past the cache.",
    )
    run_limit_gb = models.PositiveIntegerField(
        "limit for one run (GB)",
        default=mirror_rules.DEFAULT_RUN_LIMIT_GB,
        validators=[MinValueValidator(1), MaxValueValidator(MAX_RUN_LIMIT_GB)],
    )
    contact = models.CharField(
        max_length=200,
        blank=True,
        help_text="Where to ask for a model, such as an email address. Refusals name it.",
    )

    class Meta:
        verbose_name_plural = "mirror rules"
        constraints = [models.CheckConstraint(condition=models.Q(id=1), name="one_row_of_rules")]

    def __str__(self) -> str:
        return "The mirror's rules"

    @classmethod
    def load(cls) -> Self:
        return cls.objects.first() or cls()

    @property
    def publisher_list(self) -> tuple[str, ...]:
        return mirror_rules.parse_publishers(self.publishers)

    def as_of(self, launched_at: float, *, cache_only: bool = False) -> mirror_rules.Rules:
        return mirror_rules.Rules(
            launched_at=launched_at,
            publishers=self.publisher_list,
            package_index=self.package_index,
            hub=self.hub,
            trust_undated=self.trust_undated,
            cache_only=self.cache_only or cache_only,
            allow_pytorch=self.allow_pytorch,
            limit_bytes=self.run_limit_gb * GIB,
            contact=self.contact,
        )


class Fetch(models.Model):
    """A file that an attempt got from the mirror, or a request that the mirror refused."""

    attempt = models.ForeignKey(Attempt, models.CASCADE, related_name="fetches", db_index=False)
    number = models.PositiveIntegerField(help_text="Its place in the attempt's list, from 1.")
    kind = models.CharField(max_length=10, choices=[("package", "package"), ("model", "model")])
    name = models.TextField()
    revision = models.TextField(blank=True, help_text="A package's version, or a model's commit.")
    file = models.TextField(blank=True)
    sha256 = models.CharField(max_length=64, blank=True)
    size = models.PositiveBigIntegerField(default=0, help_text="In bytes.")
    refusal = models.TextField(blank=True, help_text="What the agent was told, if it got nothing.")

    class Meta:
        ordering = ["attempt_id", "number"]
        verbose_name_plural = "fetches"
        constraints = [
            models.UniqueConstraint(fields=["attempt", "number"], name="one_fetch_per_number")
        ]

    def __str__(self) -> str:
        return f"{self.name} {self.file}".strip()
