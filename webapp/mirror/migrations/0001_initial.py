import django.core.validators
import django.db.models.deletion
from django.db import migrations, models

import webapp.mirror.models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("workers", "0006_log_offset"),
    ]

    operations = [
        migrations.CreateModel(
            name="MirrorRules",
            fields=[
                (
                    "id",
                    models.PositiveSmallIntegerField(
                        default=1, editable=False, primary_key=True, serialize=False
                    ),
                ),
                (
                    "publishers",
                    models.TextField(
                        blank=True,
                        default=webapp.mirror.models.default_publishers,
                        help_text="Whose Hugging Face models agents may fetch, one on each line: timm for all of its models, or timm/resnet18.a1_in1k for one. List none that strangers can join.",
                        validators=[webapp.mirror.models.validate_publishers],
                    ),
                ),
                (
                    "package_index",
                    models.CharField(
                        blank=True,
                        help_text="As pip's --index-url. Empty takes the one that each GPU host's pip uses.",
                        max_length=300,
                        validators=[webapp.mirror.models.validate_source],
                    ),
                ),
                (
                    "hub",
                    models.CharField(
                        blank=True,
                        help_text="As HF_ENDPOINT. Empty takes each GPU host's own, or huggingface.co.",
                        max_length=300,
                        validators=[webapp.mirror.models.validate_source],
                        verbose_name="model hub",
                    ),
                ),
                (
                    "trust_undated",
                    models.BooleanField(
                        default=False,
                        help_text="Tick it only if no entrant can get a file into your sources. Otherwise such a file is served to entries that were launched after the host first saw it.",
                        verbose_name="trust files without a date",
                    ),
                ),
                (
                    "cache_only",
                    models.BooleanField(
                        default=False,
                        help_text="For a site with no internet. Fill the cache with `medalboard mirror add`.",
                        verbose_name="serve only the cache",
                    ),
                ),
                (
                    "allow_pytorch",
                    models.BooleanField(
                        default=True,
                        help_text="torchvision and torch.hub fetch weights from it, past the cache.",
                        verbose_name="allow PyTorch's download host",
                    ),
                ),
                (
                    "run_limit_gb",
                    models.PositiveIntegerField(
                        default=100,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(100000),
                        ],
                        verbose_name="limit for one run (GB)",
                    ),
                ),
                (
                    "contact",
                    models.CharField(
                        blank=True,
                        help_text="Where to ask for a model, such as an email address. Refusals name it.",
                        max_length=200,
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "mirror rules",
                "constraints": [
                    models.CheckConstraint(condition=models.Q(("id", 1)), name="one_row_of_rules")
                ],
            },
        ),
        migrations.CreateModel(
            name="Fetch",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "number",
                    models.PositiveIntegerField(
                        help_text="Its place in the attempt's list, from 1."
                    ),
                ),
                (
                    "kind",
                    models.CharField(
                        choices=[("package", "package"), ("model", "model")], max_length=10
                    ),
                ),
                ("name", models.TextField()),
                (
                    "revision",
                    models.TextField(
                        blank=True, help_text="A package's version, or a model's commit."
                    ),
                ),
                ("file", models.TextField(blank=True)),
                ("sha256", models.CharField(blank=True, max_length=64)),
                ("size", models.PositiveBigIntegerField(default=0, help_text="In bytes.")),
                (
                    "refusal",
                    models.TextField(
                        blank=True, help_text="What the agent was told, if it got nothing."
                    ),
                ),
                (
                    "attempt",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="fetches",
                        to="workers.attempt",
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "fetches",
                "ordering": ["attempt_id", "number"],
                "constraints": [
                    models.UniqueConstraint(
                        fields=("attempt", "number"), name="one_fetch_per_number"
                    )
                ],
            },
        ),
    ]
