import re
from dataclasses import replace

from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.validators import (
    MaxValueValidator,
    MinValueValidator,
    RegexValidator,
    URLValidator,
)
from django.db import models

from benchmark.sandbox.access import PLACEHOLDER_KEY, Api, Platform, Price, Route
from benchmark.sandbox.gateway.prices import listed_price
from benchmark.sandbox.gateway.proxy import host_pattern

MAX_LIST_CHARACTERS = 4000
MAX_PRICE = 100_000
# Owners gave their keys for one address only, so these are fixed once there are keys.
ADDRESS_FIELDS = ("api", "platform", "base_url")
_MODEL_PATTERN = re.compile(r"[\w*][\w.*:/@-]*", re.ASCII)
_FIELD_PATH = re.compile(r"[\w-]+(\.[\w-]+)*(=[\w.:-]+)?", re.ASCII)


class Provider(models.Model):
    """A server of models. Only operators add one: an owner's own could hand back labels."""

    id = models.SlugField(primary_key=True, max_length=60)
    title = models.CharField(max_length=100)
    api = models.CharField(
        "API",
        max_length=10,
        choices=[(Api.OPENAI, "OpenAI"), (Api.ANTHROPIC, "Anthropic"), (Api.GEMINI, "Gemini")],
    )
    platform = models.CharField(
        max_length=10,
        choices=[
            (Platform.DIRECT, "Direct"),
            (Platform.AZURE, "Azure"),
            (Platform.VERTEX, "Vertex AI"),
        ],
        default=Platform.DIRECT,
        blank=True,
        help_text="Azure and Vertex AI address and sign a call in their own ways.",
    )
    base_url = models.CharField(
        "base URL",
        max_length=200,
        validators=[URLValidator(["https", "http"])],
        help_text="As its SDK takes it: with /v1 for OpenAI's API, and without a version for "
        "Anthropic's, Gemini's, Azure and Vertex AI.",
    )
    api_version = models.CharField(
        "API version",
        max_length=30,
        blank=True,
        validators=[RegexValidator(r"^[\w.-]+\Z", "Give a version such as 2024-10-21.")],
        help_text="Only for Azure OpenAI's dated API, such as 2024-10-21. Empty means its v1 API.",
    )
    needs_key = models.BooleanField(
        default=True, help_text="Untick it for a server of your own that every agent may call."
    )
    model_patterns = models.TextField(
        max_length=MAX_LIST_CHARACTERS,
        blank=True,
        help_text="Such as gpt-*, with spaces between them. Agents may ask for any model that "
        "matches, except fine-tuned ones, and on a closed track those that search the web.",
    )
    allowed_fields = models.TextField(
        max_length=MAX_LIST_CHARACTERS,
        blank=True,
        help_text="Parts of a request to pass on unchecked, with spaces between them: top_a, "
        "messages.partial or tools.type=new_tool. Allow nothing that makes the provider search, "
        "fetch or read what an owner has stored.",
    )

    class Meta:
        ordering = ["title"]

    def __str__(self) -> str:
        return self.title

    def clean(self) -> None:
        self.platform = self.platform or Platform.DIRECT
        self.model_patterns = _words(self.model_patterns)
        self.allowed_fields = _words(self.allowed_fields)
        errors = {}
        for word in self.patterns:
            if not _MODEL_PATTERN.fullmatch(word):
                errors["model_patterns"] = f"{word[:100]!r} is no pattern. Give one such as gpt-*."
        for word in self.allowed_fields.split():
            if not _FIELD_PATH.fullmatch(word):
                errors["allowed_fields"] = (
                    f"{word[:100]!r} is no field. Give its names with dots between them and no "
                    "list positions, such as messages.partial."
                )
        if re.search(r"[?#]|^[^/]*//[^/]*@", self.base_url):
            errors["base_url"] = "Give it without a query or a password."
        if (self.platform, self.api) == (Platform.AZURE, Api.GEMINI):
            errors["platform"] = "Azure does not serve Gemini's API."
        if self.api_version and (self.platform, self.api) != (Platform.AZURE, Api.OPENAI):
            errors["api_version"] = "Only Azure OpenAI takes a version."
        if self.platform != Platform.DIRECT and not self.needs_key:
            errors["needs_key"] = "Azure and Vertex AI need a key."
        if errors:
            raise ValidationError(errors)
        address = {name: getattr(self, name) for name in ADDRESS_FIELDS}
        if Provider.objects.filter(pk=self.pk, keys__isnull=False).exclude(**address).exists():
            raise ValidationError(
                f"Owners have saved keys for {self}, so its API, platform and base URL are fixed. "
                "Add another provider instead."
            )

    @property
    def patterns(self) -> list[str]:
        return self.model_patterns.split()

    def route(self, model: str, key: str) -> Route:
        return Route(
            api=Api(self.api),
            base_url=self.base_url,
            model=model,
            key=key,
            platform=Platform(self.platform),
            api_version=self.api_version,
            allowed_fields=frozenset(self.allowed_fields.split()),
        )


def _words(text: str) -> str:
    return " ".join(dict.fromkeys(text.replace(",", " ").split()))


class LoadedProvider(models.Model):
    """A well-known provider that was listed once, so that it stays away if it is deleted."""

    id = models.SlugField(primary_key=True, max_length=60)

    def __str__(self) -> str:
        return self.id


def _price(name: str, help_text: str = "") -> models.FloatField[float | None, float | None]:
    limits = [MinValueValidator(0), MaxValueValidator(MAX_PRICE)]
    return models.FloatField(name, null=True, blank=True, validators=limits, help_text=help_text)


class OfferedModel(models.Model):
    provider = models.ForeignKey(Provider, models.CASCADE, related_name="offered")
    name = models.CharField(max_length=200, unique=True, help_text="What agents ask for.")
    provider_name = models.CharField(
        "provider's name for it",
        max_length=200,
        blank=True,
        help_text="If that differs. On Azure, the deployment's.",
    )
    input_price = _price(
        "input",
        "US dollars for a million tokens. Empty means the provider's or the price list's figure.",
    )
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
        cached = (self.cache_read_price, self.cache_write_price)
        if self.input_price is None and cached != (None, None):
            raise ValidationError("A price for the cache needs one for input and output too.")

    @property
    def shown_price(self) -> Price | None:
        key = PLACEHOLDER_KEY if self.provider.needs_key else ""
        return self.price or listed_price(self.route(key))

    def route(self, key: str) -> Route:
        route = self.provider.route(self.provider_name or self.name, key)
        priced_as = self.name if route.platform == Platform.AZURE else ""
        return replace(route, price=self.price, priced_as=priced_as)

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
