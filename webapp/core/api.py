"""What the API's views share: parsing, validation, file responses and the filters of lists.

Each filter refuses a bad value, and tells the schema its exact bounds. This is not in `webapp.api`
because `accounts` and `competitions`, which are not above that app, need it too.
"""

import io
from collections.abc import Iterable, Mapping
from typing import Any

from django import forms
from django.db.models import F, Q, QuerySet
from django.http.response import HttpResponseBase
from django_filters import rest_framework as filters
from drf_spectacular.utils import extend_schema_field
from rest_framework import parsers
from rest_framework.exceptions import ParseError
from rest_framework.negotiation import DefaultContentNegotiation
from rest_framework.renderers import BaseRenderer, JSONRenderer
from rest_framework.request import Request
from rest_framework.serializers import Serializer

from webapp.core.validation import MAX_ID, MAX_PLAIN_BODY_BYTES, require_storable

OCTET_STREAM = "application/octet-stream"
MAX_TEXT_CHARACTERS = 200
BOOLEANS = {"true": True, "1": True, "false": False, "0": False}


class JSONParser(parsers.JSONParser):
    def parse(self, stream: Any, *args: Any, **kwargs: Any) -> Any:
        body = stream.read(MAX_PLAIN_BODY_BYTES + 1)  # a route for uploads lets far more in
        if len(body) > MAX_PLAIN_BODY_BYTES:
            raise ParseError("The JSON is over 1 MiB.")
        try:
            return super().parse(io.BytesIO(body), *args, **kwargs)
        except RecursionError:
            raise ParseError("The JSON is nested too deeply.") from None


def validate_input(
    serializer: type[Serializer[Any]], data: Any, request: Request
) -> dict[str, Any]:
    if isinstance(data, Mapping):  # the serializer refuses anything else
        require_storable(data)
    bound = serializer(data=data, context={"request": request})
    bound.is_valid(raise_exception=True)
    return dict(bound.validated_data)


class JsonErrorNegotiation(DefaultContentNegotiation):
    """Gives a view that returns files its errors as JSON, whatever the client accepts."""

    def select_renderer(self, *args: Any, **kwargs: Any) -> tuple[BaseRenderer, str]:
        return JSONRenderer(), JSONRenderer.media_type


def as_octet_stream(response: HttpResponseBase) -> HttpResponseBase:
    """Give a download the same content type whatever it holds. Its name tells the format."""
    response["Content-Type"] = OCTET_STREAM
    return response


class ListFilter(filters.FilterSet):  # type: ignore[misc]  # django-filter has no types
    """The filters of one list."""


def _describe(filter: filters.Filter, help_text: str, **schema: Any) -> None:
    extend_schema_field({**schema, "description": help_text})(filter)


class TextFilter(filters.CharFilter):  # type: ignore[misc]
    def __init__(self, field_name: str | None = None, *, help_text: str, **options: Any) -> None:
        super().__init__(field_name, max_length=MAX_TEXT_CHARACTERS, **options)
        _describe(self, help_text, type="string", maxLength=MAX_TEXT_CHARACTERS)


class SearchFilter(TextFilter):
    """Finds the rows that have every word in one of these fields."""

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


class IntegerFilter(filters.Filter):  # type: ignore[misc]
    """Also used for ids, since a choice among rows would reveal which ids exist."""

    field_class = forms.IntegerField

    def __init__(
        self, field_name: str | None = None, *, help_text: str, least: int = 1, **options: Any
    ) -> None:
        super().__init__(field_name, min_value=least, max_value=MAX_ID, **options)
        _describe(self, help_text, type="integer", format="int64", minimum=least, maximum=MAX_ID)


class StrictBooleanField(forms.CharField):
    def to_python(self, value: Any) -> Any:
        if value in self.empty_values:
            return None
        if value.lower() not in BOOLEANS:
            raise forms.ValidationError("Give true or false.")
        return BOOLEANS[value.lower()]


class BooleanFilter(filters.Filter):  # type: ignore[misc]
    """Refuses a misspelt value, which django-filter's own takes as no filter at all."""

    field_class = StrictBooleanField

    def __init__(self, field_name: str | None = None, *, help_text: str, **options: Any) -> None:
        super().__init__(field_name, **options)
        _describe(self, help_text, type="boolean")


def _choice_options(values: list[str]) -> dict[str, Any]:
    refusal = f"Choose from {', '.join(values)}."
    return {
        "choices": [(each, each) for each in values],
        "error_messages": {"invalid_choice": refusal},
    }


class AnyOfFilter(filters.MultipleChoiceFilter):  # type: ignore[misc]
    """Takes one value, or several by repeating the parameter."""

    def __init__(
        self,
        values: Iterable[str],
        field_name: str | None = None,
        *,
        help_text: str = "",
        **options: Any,
    ) -> None:
        values = list(values)
        super().__init__(field_name, distinct=False, **_choice_options(values), **options)
        help_text = f"{help_text} Repeat it for any of several.".strip()
        _describe(self, help_text, type="string", enum=values)


class SortFilter(filters.ChoiceFilter):  # type: ignore[misc]
    """Breaks ties by id and puts empty values last, so that pages agree on every database."""

    def __init__(self, keys: Mapping[str, str], *, default: str) -> None:
        values = [*keys, *(f"-{key}" for key in keys)]
        super().__init__(**_choice_options(values))
        self.keys, self.default = keys, default
        help_text = f"A minus sign reverses the order. Default: `{default}`."
        _describe(self, help_text, type="string", enum=values)

    def filter(self, qs: QuerySet[Any], value: str) -> QuerySet[Any]:
        value = value or self.default
        key, descends = self.keys[value.removeprefix("-")], value.startswith("-")
        if key == "pk":  # plainly, so that its index gives the order
            return qs.order_by("-pk" if descends else "pk")
        direction = F(key).desc if descends else F(key).asc
        return qs.order_by(direction(nulls_last=True), "pk")


def filter_or_exclude(rows: QuerySet[Any], condition: Q, holds: bool) -> QuerySet[Any]:
    """Apply the value of a `BooleanFilter` that has a method."""
    return rows.filter(condition) if holds else rows.exclude(condition)
