from typing import Any

from django import forms

from webapp.core import forms as core

MAX_REASON_CHARACTERS = 2000


class Paragraphs(core.Paragraphs):
    def __init__(
        self,
        *,
        max_length: int = MAX_REASON_CHARACTERS,
        rows: int = 2,
        code: bool = False,
        **kwargs: Any,
    ) -> None:
        attrs = {"rows": rows} | ({"class": "code", "spellcheck": "false"} if code else {})
        super().__init__(max_length=max_length, widget=forms.Textarea(attrs), **kwargs)


class KaggleAddress(forms.CharField):
    def __init__(self, **kwargs: Any) -> None:
        super().__init__(label="Competition on Kaggle", max_length=300, **kwargs)
        self.help_text = "Its address, or the slug in that address."


class ReasonForm(forms.Form):
    reason = Paragraphs()


def as_choices(names: list[str]) -> list[tuple[str, str]]:
    return [(name, name) for name in names]
