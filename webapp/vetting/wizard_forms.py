"""The forms of the draft wizard, in the order of its sections."""

import re
from itertools import count
from typing import Any

import yaml
from django import forms
from django.conf import settings
from django.template.defaultfilters import filesizeformat
from django.utils.html import format_html

import graders
from benchmark import kaggle
from benchmark.preparing.recipe_parsing import MAX_RECIPE_CHARACTERS
from benchmark.upstream.bounded_yaml import load_yaml
from benchmark.upstream.errors import UpstreamError
from graders.metrics import METRICS
from webapp.competitions.models import FieldKind
from webapp.core.forms import EditForm, MultipleFileField
from webapp.vetting.approval import CHECKLIST
from webapp.vetting.draft_tasks import MAX_UPLOAD_BYTES
from webapp.vetting.drafts import MEDAL_LINES
from webapp.vetting.forms import KaggleAddressField, TextareaField, as_choices
from webapp.vetting.models import Draft

SPLIT_METHODS = {
    "random": "At random",
    "stratified": "Stratified: each class keeps its share",
    "grouped": "Grouped: a group stays on one side",
    "time": "By time: the latest rows are the test set",
    "given": "Given: another table is the test set",
}
_SPLIT_KEYS = ("method", "column", "test_table", "test_fraction", "seed")
_LIST_KEYS = ("targets", "hide", "drop")
_BOOLEAN_KEYS = ("renumber_ids", "one_hot")
NUMBER_ROWS = " rows"  # no column's name, since those are trimmed
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid)($|[\W_]))|[a-z]I[dD]$")
MAX_DECLARATION_CHARACTERS = 100_000
MAX_DESCRIPTION_CHARACTERS = 200_000


class UploadForm(forms.Form):
    uploads = MultipleFileField(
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
    address = KaggleAddressField()


class RecipeTextForm(forms.Form):
    recipe = TextareaField(
        max_length=MAX_RECIPE_CHARACTERS,
        rows=14,
        code=True,
        help_text="The manual's page on recipes lists every key, such as <code>files</code> for "
        "images and audio that follow their rows.",
    )

    def to_yaml(self) -> str:
        return str(self.cleaned_data["recipe"])


class RecipeForm(forms.Form):
    """Writes a recipe's YAML from the usual keys for one table. Other keys are preserved."""

    id = forms.ChoiceField(label="Id column")
    targets = forms.MultipleChoiceField(label="Targets", widget=forms.CheckboxSelectMultiple)
    method = forms.ChoiceField(label="Split", choices=list(SPLIT_METHODS.items()))
    column = forms.ChoiceField(
        label="Column to split by", required=False, help_text="The class, the group or the time."
    )
    test_table = forms.ChoiceField(
        label="Labelled test table", required=False, help_text="For a given split."
    )
    test_percent = forms.FloatField(
        label="Test rows (%)", min_value=0.001, max_value=99, initial=10
    )
    seed = forms.IntegerField(
        min_value=0,
        max_value=2**32 - 1,
        required=False,
        help_text="Leave it empty for a secret one, without which no one can repeat the split.",
    )
    renumber_ids = forms.BooleanField(label="Renumber the ids in each part", required=False)
    one_hot = forms.BooleanField(label="Ask for one column per class", required=False)
    hide = forms.MultipleChoiceField(
        label="Hide in the test table", required=False, widget=forms.CheckboxSelectMultiple
    )
    drop = forms.MultipleChoiceField(
        label="Leave out of every public file", required=False, widget=forms.CheckboxSelectMultiple
    )

    def __init__(
        self, *args: Any, table: dict[str, Any], others: list[str], recipe: str, **kwargs: Any
    ) -> None:
        super().__init__(*args, **kwargs)
        self._table, columns = table["path"], as_choices(table["columns"])
        previous = parse_editable_recipe(recipe)
        self._previous = previous if previous.get("table") == self._table else {}
        choices = dict.fromkeys(("id", *_LIST_KEYS), columns)
        choices["id"] = [*columns, (NUMBER_ROWS, "None: number the rows")]
        choices["column"] = [("", "None"), *columns]
        choices["test_table"] = [("", "None"), *as_choices(others)]
        for name, options in choices.items():
            self.fields[name].choices = options  # type: ignore[attr-defined]
        if not others:
            del self.fields["test_table"]
        id_names = ("row_" * repeats + "id" for repeats in count())
        self._new_id = next(name for name in id_names if name not in table["columns"])
        likely_id = next(filter(_ID_NAME.search, table["columns"]), NUMBER_ROWS)
        self.initial = _recipe_initial(self._previous) if self._previous else {"id": likely_id}

    def to_yaml(self) -> str:
        data = self.cleaned_data
        method = data["method"]
        split = {"method": method}
        if method == "given":
            split["test_table"] = data.get("test_table", "")
        else:
            split["test_fraction"] = round(data["test_percent"] / 100, 8)
        if method not in ("given", "random"):
            split["column"] = data["column"]
        if method not in ("given", "time"):
            split["seed"] = "secret" if data["seed"] is None else data["seed"]
        values = {
            "table": self._table,
            "id": self._new_id if data["id"] == NUMBER_ROWS else data["id"],
            "number_rows": data["id"] == NUMBER_ROWS,
            "targets": data["targets"],
            "split": {key: value for key, value in split.items() if value != ""},
            **{name: data[name] for name in (*_LIST_KEYS, *_BOOLEAN_KEYS)},
        }
        extra = {name: value for name, value in self._previous.items() if name not in values}
        written = {name: value for name, value in values.items() if value} | extra
        return yaml.safe_dump(written, sort_keys=False, default_flow_style=None, allow_unicode=True)


class GraderForm(EditForm):
    metric = forms.ChoiceField()
    label = forms.CharField(
        label="Its name on the boards", max_length=80, required=False, help_text="Such as Accuracy."
    )
    more = TextareaField(
        label="Further fields",
        required=False,
        max_length=MAX_DECLARATION_CHARACTERS,
        rows=4,
        code=True,
        help_text="In YAML, such as <code>options: {k: 5}</code>. The manual's page on grading "
        "lists them. <code>key</code> and <code>targets</code> follow the recipe unless given.",
    )

    def __init__(self, *args: Any, draft: Draft, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        names = METRICS.names()
        directions = {
            name: "lower" if METRICS[name].lower_is_better else "higher" for name in names
        }
        choices = [
            (name, f"{name} ({direction} is better)") for name, direction in directions.items()
        ]
        self.fields["metric"] = forms.ChoiceField(choices=[("", "Choose one"), *choices])
        manifest = draft.manifest
        self._columns = (
            {"key": list(manifest.key), "targets": list(manifest.targets)} if manifest else {}
        )
        declared = dict(draft.declared_grader or {})
        metric = declared.pop("metric", "")
        more = {name: v for name, v in declared.items() if v != self._columns.get(name)}
        current = {
            "metric": metric,
            "label": "" if draft.metric == _default_label(metric) else draft.metric,
            "more": yaml.safe_dump(more, default_flow_style=None, allow_unicode=True)
            if more
            else "",
        }
        self.show(current)

    def clean(self) -> None:
        if self.errors:
            return
        metric, text = self.cleaned_data["metric"], self.cleaned_data["more"]
        try:
            more = load_yaml(text) or {}
            if not isinstance(more, dict):
                raise UpstreamError("Write lines of `field: value`.")
            self.grader = graders.Grader.from_dict(self._columns | more | {"metric": metric})
        except (UpstreamError, graders.InvalidDeclaration) as error:
            self.add_error("more" if text else "metric", str(error))
        label = self.cleaned_data["label"]
        is_stale = self.initial["metric"] != metric and label == self.initial["label"]
        self.metric_name = label if label and not is_stale else _default_label(metric)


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
        if (
            0
            < sum(self.cleaned_data.get(name) is not None for name in MEDAL_LINES)
            < len(MEDAL_LINES)
        ):
            raise forms.ValidationError("Give all four lines, or none to follow Kaggle's rules.")

    @property
    def lines(self) -> dict[str, float] | None:
        lines = self.whole()
        return None if lines["gold"] is None else lines


class DescriptionForm(EditForm):
    description = TextareaField(
        max_length=MAX_DESCRIPTION_CHARACTERS,
        rows=18,
        code=True,
        help_text="In Markdown. Agents get it as description.md, and it must be enough to solve "
        "the task: the goal, the metric, the files and the submission's format.",
    )
    obfuscated_description = TextareaField(
        max_length=MAX_DESCRIPTION_CHARACTERS,
        rows=18,
        code=True,
        required=False,
        help_text="The same task, without the names that would let a model recall solutions.",
    )

    def __init__(self, *args: Any, draft: Draft, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.set_current_from(draft)


class OverrideForm(forms.Form):
    check = forms.CharField(max_length=60, widget=forms.HiddenInput)
    checked_at = forms.CharField(max_length=60, widget=forms.HiddenInput)
    reason = TextareaField(label="Reason to accept it all the same")


class ApprovalForm(forms.Form):
    round = forms.IntegerField(widget=forms.HiddenInput)
    confirmed = forms.MultipleChoiceField(
        label="I have confirmed that",
        choices=list(CHECKLIST.items()),
        required=False,
        widget=forms.CheckboxSelectMultiple,
    )
    note = TextareaField(required=False)


def parse_editable_recipe(recipe: str) -> dict[str, Any]:
    """A recipe's values, or an empty dict if `RecipeForm` could not show them all."""
    try:
        values = load_yaml(recipe)
    except UpstreamError:
        return {}
    if not isinstance(values, dict) or not isinstance(values.get("id"), str):
        return {}
    values = _without_none(values)
    split = values.get("split", {})
    names = [values.get(name, []) for name in _LIST_KEYS]
    is_plain = all(
        isinstance(each, list) and all(isinstance(n, str) for n in each) for each in names
    )
    return values if is_plain and isinstance(split, dict) and set(split) <= set(_SPLIT_KEYS) else {}


def _without_none(values: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def _recipe_initial(values: dict[str, Any]) -> dict[str, Any]:
    split = {"seed": 0, "test_fraction": 0.1} | _without_none(values.get("split", {}))
    fraction = split["test_fraction"]
    return {
        **values,
        **split,
        "id": NUMBER_ROWS if values.get("number_rows") else values["id"],
        "test_percent": f"{100 * fraction:g}" if isinstance(fraction, float) else "",
        "seed": None if split["seed"] == "secret" else split["seed"],
    }


def _default_label(metric: str) -> str:
    words = metric.replace("-", " ")
    acronyms = {"auc", "f1", "iou", "kl", "lrap", "mae", "map", "rmse", "rmsle", "roc"}
    label = " ".join(word.upper() if word in acronyms else word for word in words.split())
    return label[:1].upper() + label[1:]
