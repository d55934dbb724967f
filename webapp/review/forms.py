from typing import Any

from django import forms
from django.db.models import QuerySet

from webapp.core.forms import MultilineField
from webapp.core.validation import MAX_ID
from webapp.review.detectors.registry import kind_choices
from webapp.review.models import MAX_REASON_CHARACTERS, Action, Flag, FlagState
from webapp.review.moderation import FLAG_ACTIONS


class StatementField(MultilineField):
    def __init__(self, **kwargs: Any) -> None:
        widget = forms.Textarea({"rows": 3})
        super().__init__(max_length=MAX_REASON_CHARACTERS, widget=widget, **kwargs)


class FlagsField(forms.ModelMultipleChoiceField[Flag]):
    def clean(self, value: Any) -> QuerySet[Flag]:
        try:
            return super().clean(value)
        except OverflowError:  # SQLite raises this for an id past 64 bits
            raise forms.ValidationError("There is no such flag.") from None


class ReasonForm(forms.Form):
    reason = StatementField(help_text="It is public, under your name. Name no private entry in it.")


class ReplyForm(forms.Form):
    text = StatementField(label="Your reply", help_text="It is public, and cannot be changed.")


class FlagsForm(ReasonForm):
    """Decides flags. The template draws the buttons and checkboxes itself."""

    action = forms.TypedChoiceField(choices=[(each, each) for each in FLAG_ACTIONS], coerce=Action)

    def __init__(self, *args: Any, flags: QuerySet[Flag], **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["flags"] = FlagsField(
            flags, error_messages={"required": "Tick at least one flag."}
        )

    def other_errors(self) -> list[str]:
        """All errors except those that the reason's field shows itself."""
        others = (errors for name, errors in self.errors.items() if name != "reason")
        return [str(message) for errors in others for message in errors]


class QueueFilter(forms.Form):
    state = forms.ChoiceField(choices=FlagState, required=False)
    kind = forms.ChoiceField(choices=[("", "Every kind"), *kind_choices()], required=False)
    entry = forms.IntegerField(required=False, min_value=1, max_value=MAX_ID)

    def valid_filters(self) -> dict[str, Any]:
        self.is_valid()
        return {name: value for name, value in self.cleaned_data.items() if value}
