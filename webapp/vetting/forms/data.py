"""Where a draft's raw data and leaderboard come from."""

from typing import Any

from django import forms
from django.conf import settings
from django.template.defaultfilters import filesizeformat
from django.utils.html import format_html

from benchmark import kaggle
from webapp.competitions.models import FieldKind
from webapp.core.edit_forms import EditForm
from webapp.core.forms import SeveralFilesField
from webapp.vetting.drafts import LINES
from webapp.vetting.forms.fields import KaggleAddress
from webapp.vetting.jobs import MAX_UPLOAD_BYTES


class UploadForm(forms.Form):
    uploads = SeveralFilesField(
        label="Raw files",
        help_text="Tables, or zip and tar archives: up to 100 files and "
        f"{filesizeformat(MAX_UPLOAD_BYTES)} in all.",
    )


class FolderForm(forms.Form):
    folder = forms.CharField(label="Folder on the server", max_length=1000)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["folder"].help_text = format_html(
            "It is read in place, and must lie under {}. MEDALBOARD_RAW_DIRS adds places.",
            " or ".join(map(str, settings.RAW_DIRS)),
        )


class KaggleForm(forms.Form):
    address = KaggleAddress()


class LeaderboardForm(forms.Form):
    file = forms.FileField(
        label="Leaderboard file",
        help_text="A CSV with a score column, best first, up to "
        f"{filesizeformat(kaggle.MAX_LEADERBOARD_BYTES)}. From Kaggle, use the private board.",
    )
    kind = forms.ChoiceField(label="Whose scores these are", choices=FieldKind.choices)

    def clean_file(self) -> Any:
        file = self.cleaned_data["file"]
        try:
            self.leaderboard = kaggle.read_leaderboard(file)
        except kaggle.KaggleError as error:
            raise forms.ValidationError(str(error)) from None
        return file


class LinesForm(EditForm):
    gold = forms.FloatField(required=False)
    silver = forms.FloatField(required=False)
    bronze = forms.FloatField(required=False)
    median = forms.FloatField(required=False)

    def clean(self) -> None:
        if 0 < sum(self.cleaned_data.get(name) is not None for name in LINES) < len(LINES):
            raise forms.ValidationError("Give all four lines, or none to follow Kaggle's rules.")

    @property
    def lines(self) -> dict[str, float] | None:
        lines = self.whole()
        return None if lines["gold"] is None else lines
