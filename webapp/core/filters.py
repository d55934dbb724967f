"""Filters for the API's lists. Each refuses a bad value, and tells the schema its exact bounds."""

from collections.abc import Iterable, Mapping
from typing import Any

from django import forms
from django.db.models import F, Q, QuerySet
from django_filters import rest_framework as filters
from drf_spectacular.utils import extend_schema_field

from webapp.core.ids import MAX_ID

MAX_TEXT_CHARACTERS = 200
TRUTHS = {"true": True, "1": True, "false": False, "0": False}


class ListFilter(filters.FilterSet):  # type: ignore[misc]  # django-filter has no types
    """The filters of one list."""


def _described(filter: filters.Filter, help_text: str, **schema: Any) -> None:
    extend_schema_field({**schema, "description": help_text})(filter)


class Text(filters.CharFilter):  # type: ignore[misc]
    def __init__(self, field_name: str | None = None, *, help_text: str, **options: Any) -> None:
        super().__init__(field_name, max_length=MAX_TEXT_CHARACTERS, **options)
        _described(self, help_text, type="string", maxLength=MAX_TEXT_CHARACTERS)


class Search(Text):
    """Rows that have every word in one of these fields."""

    def __init__(self, *fields: str, help_text: str) -> None:
        super().__init__(help_text=help_text)
        self.searched = fields

    def filter(self, qs: QuerySet[Any], value: str) -> QuerySet[Any]:
        for word in set(value.split()):
            anywhere = Q()
            for name in self.searched:
                anywhere |= Q(**{f"{name}__icontains": word})
            qs = qs.filter(anywhere)
        return qs


class Number(filters.Filter):  # type: ignore[misc]
    """Never a choice among rows, whose refusal would tell which ids exist."""

    field_class = forms.IntegerField

    def __init__(
        self, field_name: str | None = None, *, help_text: str, least: int = 1, **options: Any
    ) -> None:
        super().__init__(field_name, min_value=least, max_value=MAX_ID, **options)
        _described(self, help_text, type="integer", format="int64", minimum=least, maximum=MAX_ID)


class SwitchField(forms.CharField):
    def to_python(self, value: Any) -> Any:
        if value in self.empty_values:
            return None
        if value.lower() not in TRUTHS:
            raise forms.ValidationError("Give true or false.")
        return TRUTHS[value.lower()]


class Switch(filters.Filter):  # type: ignore[misc]
    """django-filter's own takes a misspelt value as no filter at all."""

    field_class = SwitchField

    def __init__(self, field_name: str | None = None, *, help_text: str, **options: Any) -> None:
        super().__init__(field_name, **options)
        _described(self, help_text, type="boolean")


def _among(values: list[str]) -> dict[str, Any]:
    refusal = f"Choose from {', '.join(values)}."
    return {
        "choices": [(each, each) for each in values],
        "error_messages": {"invalid_choice": refusal},
    }


class AnyOf(filters.MultipleChoiceFilter):  # type: ignore[misc]
    """One value, or several by repeating the parameter."""

    def __init__(
        self,
        values: Iterable[str],
        field_name: str | None = None,
        *,
        help_text: str = "",
        **options: Any,
    ) -> None:
        values = list(values)
        super().__init__(field_name, distinct=False, **_among(values), **options)
        help_text = f"{help_text} Repeat it for any of several.".strip()
        _described(self, help_text, type="string", enum=values)


class Sort(filters.ChoiceFilter):  # type: ignore[misc]
    """Ties go by id and empty values come last, so that pages agree on every database."""

    def __init__(self, keys: Mapping[str, str], *, default: str) -> None:
        values = [*keys, *(f"-{key}" for key in keys)]
        super().__init__(**_among(values))
        self.keys, self.default = keys, default
        help_text = f"A minus sign reverses the order. Default: `{default}`."
        _described(self, help_text, type="string", enum=values)

    def filter(self, qs: QuerySet[Any], value: str) -> QuerySet[Any]:
        value = value or self.default
        key, descends = self.keys[value.removeprefix("-")], value.startswith("-")
        if key == "pk":  # plainly, so that its index gives the order
            return qs.order_by("-pk" if descends else "pk")
        direction = F(key).desc if descends else F(key).asc
        return qs.order_by(direction(nulls_last=True), "pk")


def where(rows: QuerySet[Any], condition: Q, holds: bool) -> QuerySet[Any]:
    """For a `Switch` with a method."""
    return rows.filter(condition) if holds else rows.exclude(condition)
