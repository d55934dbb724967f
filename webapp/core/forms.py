"""How forms are drawn, and how a service's refusal reaches them."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.core.exceptions import ValidationError
from django.forms import BaseForm, CharField, FileField, FileInput
from django.forms.renderers import TemplatesSetting


class Renderer(TemplatesSetting):
    form_template_name = "forms/form.html"


class SeveralFiles(FileInput):
    allow_multiple_selected = True


class SeveralFilesField(FileField):
    widget = SeveralFiles

    def clean(self, data: Any, initial: Any = None) -> list[Any]:
        clean_one = super().clean
        return [clean_one(file, initial) for file in data or [None]]


class Paragraphs(CharField):
    def to_python(self, value: Any) -> str | None:
        """A browser counts a line break as one character, and sends two."""
        return super().to_python(value and value.replace("\r\n", "\n"))


@contextmanager
def refusals_on(form: BaseForm) -> Iterator[None]:
    """Show a `ValidationError` raised in the block on the form, and carry on after it."""
    try:
        yield
    except ValidationError as error:
        by_field = error.message_dict if hasattr(error, "error_dict") else {"": error.messages}
        for field, messages in by_field.items():
            for message in messages:
                form.add_error(field if field in form.fields else None, message)
