from typing import Any

from django import forms
from django.conf import settings

from graders.units import GIB
from webapp.core.forms import EditForm
from webapp.quotas.grants import MAX_GRANT_HOURS
from webapp.quotas.models import MAX_NOTE_CHARACTERS

MAX_NAME_CHARACTERS = 150
MAX_DAILY_UPLOADS = 1_000_000
MAX_STORAGE_GB = 1_000_000


def _hours_field(label: str, help_text: str) -> forms.FloatField:
    limits: dict[str, Any] = {"min_value": -MAX_GRANT_HOURS, "max_value": MAX_GRANT_HOURS}
    return forms.FloatField(label=label, required=False, help_text=help_text, **limits)


def _note_field() -> forms.CharField:
    help_text = "The recipients see it, and get it by email."
    return forms.CharField(max_length=MAX_NOTE_CHARACTERS, required=False, help_text=help_text)


class GrantForm(forms.Form):
    kind = forms.ChoiceField(label="To", choices=[("user", "A user"), ("team", "A team")])
    name = forms.CharField(max_length=MAX_NAME_CHARACTERS)
    gpu_hours = _hours_field(
        "GPU-hours", "For tracks with GPUs. A negative number takes hours back."
    )
    cpu_hours = _hours_field("CPU-hours", "For tracks without: an hour on 4 CPUs costs 4.")
    note = _note_field()


class LimitsForm(EditForm):
    name = forms.CharField(label="User", max_length=MAX_NAME_CHARACTERS)
    daily_uploads = forms.IntegerField()
    storage_gb = forms.IntegerField()
    note = _note_field()

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["daily_uploads"] = forms.IntegerField(
            label="Uploads a day",
            required=False,
            min_value=settings.DAILY_UPLOADS,
            max_value=MAX_DAILY_UPLOADS,
            help_text=f"For each competition. Empty is the site's {settings.DAILY_UPLOADS}.",
        )
        self.fields["storage_gb"] = forms.IntegerField(
            label="Storage in GB",
            required=False,
            min_value=settings.STORAGE_BYTES // GIB,
            max_value=MAX_STORAGE_GB,
            help_text=f"Empty is the site's {settings.STORAGE_BYTES // GIB}.",
        )
