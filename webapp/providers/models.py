from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.validators import MinValueValidator, URLValidator
from django.db import models

from benchmark.sandbox.access import Api, Price
from benchmark.sandbox.gateway.proxy import host_pattern


class Provider(models.Model):
    """A server of models. Only operators add one: an owner's own could hand back labels."""

    id = models.SlugField(primary_key=True, max_length=60)
    title = models.CharField(max_length=100)
    api = models.CharField(
        "API", max_length=10, choices=[(Api.OPENAI, "OpenAI"), (Api.ANTHROPIC, "Anthropic")]
    )
    base_url = models.CharField(
        "base URL",
        max_length=200,
        validators=[URLValidator(["https", "http"])],
        help_text="As its SDK takes it: with /v1 for OpenAI's API, without for Anthropic's.",
    )
    needs_key = models.BooleanField(
        default=True, help_text="Untick it for a server of your own that every agent may call."
    )

    class Meta:
        ordering = ["title"]

    def __str__(self) -> str:
        return self.title


def _price(name: str, help_text: str = "") -> models.FloatField[float | None, float | None]:
    return models.FloatField(
        name, null=True, blank=True, validators=[MinValueValidator(0)], help_text=help_text
    )


class OfferedModel(models.Model):
    provider = models.ForeignKey(Provider, models.CASCADE, related_name="offered")
    name = models.CharField(max_length=200, unique=True, help_text="What agents ask for.")
    provider_name = models.CharField(
        "provider's name for it", max_length=200, blank=True, help_text="If that differs."
    )
    input_price = _price("input", "US dollars for a million tokens. Empty means unpriced.")
    output_price = _price("output")
    cache_read_price = _price("cache read", "Empty means as input.")
    cache_write_price = _price("cache write", "Empty means as input.")

    class Meta:
        ordering = ["name"]
        verbose_name = "model"

    def __str__(self) -> str:
        return self.name

    def clean(self) -> None:
        if (self.input_price is None) != (self.output_price is None):
            raise ValidationError("Give a price for both input and output, or for neither.")

    @property
    def price(self) -> Price | None:
        if self.input_price is None or self.output_price is None:
            return None
        return Price(
            self.input_price, self.output_price, self.cache_read_price, self.cache_write_price
        )


class ProviderKey(models.Model):
    owner = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.CASCADE, related_name="provider_keys"
    )
    provider = models.ForeignKey(Provider, models.CASCADE, related_name="keys")
    encrypted = models.TextField(editable=False)
    saved_at = models.DateTimeField(auto_now=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["owner", "provider"], name="one_key_per_provider")
        ]

    def __str__(self) -> str:
        return f"A key for {self.provider_id}"


class AllowedHost(models.Model):
    """What agents on an `allowlist` track may reach through the proxy."""

    pattern = models.CharField(
        max_length=260,
        unique=True,
        help_text="example.org, *.example.org or example.org:8443. A host where anyone can "
        "publish files lets an owner fetch labels from it.",
    )

    class Meta:
        ordering = ["pattern"]

    def __str__(self) -> str:
        return self.pattern

    def clean(self) -> None:
        try:
            self.pattern = host_pattern(self.pattern)
        except ValueError as error:
            raise ValidationError({"pattern": str(error)}) from None
