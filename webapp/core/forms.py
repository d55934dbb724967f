"""How forms are drawn, and how a service's refusal reaches them."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from django.contrib import messages
from django.core.exceptions import ValidationError
from django.forms import BaseForm, CharField, FileField, FileInput
from django.forms.renderers import TemplatesSetting
from django.http import HttpRequest

Form = TypeVar("Form", bound=BaseForm)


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
        for field, sentences in by_field.items():
            for message in sentences:
                form.add_error(field if field in form.fields else None, message)


def is_asked(request: HttpRequest, action: str) -> bool:
    """A page with several forms tells them apart by a hidden `do`."""
    return request.method == "POST" and request.POST.get("do", "") == action


def form_for(request: HttpRequest, form: type[Form], action: str = "", **options: Any) -> Form:
    """Bound only if it is the one that was sent."""
    data, files = (request.POST, request.FILES) if is_asked(request, action) else (None, None)
    return form(data, files, auto_id=f"{action or 'id'}_%s", **options)


@contextmanager
def refusals_as_messages(request: HttpRequest) -> Iterator[None]:
    """For a button that has no form to show them on."""
    try:
        yield
    except ValidationError as error:
        messages.error(request, " ".join(error.messages))
