"""The kinds of rows that an operator sets up. One form for each serves the file and the pages."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, cast

from django import forms
from django.db import models

from benchmark.sandbox.access import Network
from webapp.core.formatting import with_code
from webapp.core.forms import EditForm, MultilineField
from webapp.entries.models import Track
from webapp.mirror.models import MirrorRules
from webapp.providers.models import AllowedHost, OfferedModel, Provider

Values = dict[str, Any]


class RowForm(EditForm, forms.ModelForm[Any]):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for each in self.fields.values():
            each.help_text = with_code(str(each.help_text))
            if isinstance(each, forms.ModelChoiceField):
                each.error_messages["invalid_choice"] = "Nothing has the id %(value)s."
            elif isinstance(each, forms.TypedChoiceField):
                known = ", ".join(str(value) for value, _ in each.widget.choices if value)
                each.error_messages["invalid_choice"] = f"Give one of: {known}."


@dataclass(frozen=True)
class Kind:
    section: str  # in the file, and in its pages' addresses
    noun: str
    model: type[Any]
    key: str = ""  # the field that names a row; a kind without one has a single row
    defaults: Mapping[str, Any] = field(default_factory=dict)  # where they are not the model's

    @cached_property
    def form_class(self) -> type[RowForm]:
        """It has every editable field, so that a new one needs no second definition."""
        form = forms.modelform_factory(
            self.model,
            form=RowForm,
            fields="__all__",
            field_classes=dict.fromkeys(self.word_lists, MultilineField),
            widgets={name: forms.Textarea({"rows": 4}) for name in self.word_lists},
        )
        return cast("type[RowForm]", form)

    @cached_property
    def fields(self) -> dict[str, forms.Field]:
        """Those that describe a row, as opposed to naming it."""
        every = self.form_class.base_fields
        return {name: each for name, each in every.items() if name not in (self.key, "seen")}

    @cached_property
    def word_lists(self) -> list[str]:
        """The text fields, which hold words that the file has as lists."""
        return [each.name for each in self.model._meta.fields if isinstance(each, models.TextField)]

    def lock(self, name: str) -> Any:
        """The row of this name, or else a new one that is not saved."""
        lookup = {self.key: name} if self.key else {}
        found = self.model.objects.select_for_update(no_key=True).filter(**lookup).first()
        return found or self.model(**lookup, **self.defaults)

    def name_of(self, row: models.Model) -> str:
        return str(getattr(row, self.key)) if self.key else ""

    def subject(self, name: str) -> str:
        return f"{self.noun} {name}".strip()[:100]

    def values(self, row: models.Model) -> Values:
        """A row's fields, as the file has them."""
        values = {}
        for name, value in forms.model_to_dict(row, list(self.fields)).items():
            plain = str(value) if isinstance(value, str) else value  # a choice may be an enum
            values[name] = plain.split() if name in self.word_lists else plain
        return values


TRACKS = Kind("tracks", "track", Track, "id", {"network": Network.MIRROR.value})
PROVIDERS = Kind("providers", "provider", Provider, "id")
MODELS = Kind("models", "model", OfferedModel, "name")
HOSTS = Kind("allowed_hosts", "allowed host", AllowedHost, "pattern")
MIRROR = Kind("mirror", "mirror rules", MirrorRules)
KINDS = {kind.section: kind for kind in (TRACKS, PROVIDERS, MODELS, HOSTS, MIRROR)}
