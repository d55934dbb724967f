from typing import Any

from django import forms
from django.db.models import QuerySet

from webapp.core.forms import Paragraphs
from webapp.core.ids import MAX_ID
from webapp.review.models import Action, Flag, FlagState, Kind
from webapp.review.models.decision import MAX_REASON_CHARACTERS
from webapp.review.moderating import ON_FLAGS


class Statement(Paragraphs):
    def __init__(self, **kwargs: Any) -> None:
        widget = forms.Textarea({"rows": 3})
        super().__init__(max_length=MAX_REASON_CHARACTERS, widget=widget, **kwargs)


class TickedFlags(forms.ModelMultipleChoiceField[Flag]):
    def clean(self, value: Any) -> QuerySet[Flag]:
        try:
            return super().clean(value)
        except OverflowError:  # SQLite's word for an id past 64 bits
            raise forms.ValidationError("There is no such flag.") from None


class ReasonForm(forms.Form):
    reason = Statement(help_text="It is public, under your name. Name no private entry in it.")


class ReplyForm(forms.Form):
    text = Statement(label="Your reply", help_text="It is public, and cannot be changed.")


class FlagsForm(ReasonForm):
    """Its page draws the buttons and the ticks."""

    action = forms.TypedChoiceField(choices=[(each, each) for each in ON_FLAGS], coerce=Action)

    def __init__(self, *args: Any, among: QuerySet[Flag], **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["flags"] = TickedFlags(
            among, error_messages={"required": "Tick at least one flag."}
        )

    def problems(self) -> list[str]:
        """All but those that the reason's own field shows."""
        others = (errors for name, errors in self.errors.items() if name != "reason")
        return [str(message) for errors in others for message in errors]


class QueueFilter(forms.Form):
    state = forms.ChoiceField(choices=FlagState, required=False)
    kind = forms.ChoiceField(choices=[("", "Every kind"), *Kind.choices], required=False)
    entry = forms.IntegerField(required=False, min_value=1, max_value=MAX_ID)

    def chosen(self) -> dict[str, Any]:
        """What is not valid is left out."""
        self.is_valid()
        return {name: value for name, value in self.cleaned_data.items() if value}
