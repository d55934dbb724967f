"""A recipe, as YAML or through a form that writes the YAML."""

from typing import Any

import yaml
from django import forms

from benchmark.preparing.sections import MAX_RECIPE_CHARACTERS
from benchmark.upstream.bounded_yaml import load_yaml
from benchmark.upstream.errors import UpstreamError
from webapp.vetting.forms.fields import Paragraphs, as_choices

METHODS = {
    "random": "At random",
    "stratified": "Stratified: each class keeps its share",
    "grouped": "Grouped: a group stays on one side",
    "time": "By time: the latest rows are the test set",
    "given": "Given: another table is the test set",
}
_SPLIT_KEYS = ("method", "column", "test_table", "test_fraction", "seed")
_LISTS = ("targets", "hide", "drop")
_SWITCHES = ("renumber_ids", "one_hot")


class RecipeTextForm(forms.Form):
    recipe = Paragraphs(
        max_length=MAX_RECIPE_CHARACTERS,
        rows=14,
        code=True,
        help_text="The manual's page on recipes lists every key, such as <code>files</code> for "
        "images and audio that follow their rows.",
    )


class RecipeForm(forms.Form):
    """The usual keys, for one table. What else a recipe says is kept as it is."""

    id = forms.ChoiceField(label="Id column")
    targets = forms.MultipleChoiceField(label="Targets", widget=forms.CheckboxSelectMultiple)
    method = forms.ChoiceField(label="Split", choices=list(METHODS.items()))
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
        earlier = values_of(recipe)
        self._earlier = earlier if earlier.get("table") == self._table else {}
        choices = dict.fromkeys(("id", *_LISTS), columns)
        choices["column"] = [("", "None"), *columns]
        choices["test_table"] = [("", "None"), *as_choices(others)]
        for name, options in choices.items():
            self.fields[name].choices = options  # type: ignore[attr-defined]
        if not others:
            del self.fields["test_table"]
        self.initial = _shown(self._earlier) if self._earlier else {}

    def recipe(self) -> str:
        sent = self.cleaned_data
        method = sent["method"]
        split = {"method": method}
        if method == "given":
            split["test_table"] = sent.get("test_table", "")
        else:
            split["test_fraction"] = round(sent["test_percent"] / 100, 8)
        if method not in ("given", "random"):
            split["column"] = sent["column"]
        if method not in ("given", "time"):
            split["seed"] = "secret" if sent["seed"] is None else sent["seed"]
        values = {
            "table": self._table,
            "id": sent["id"],
            "targets": sent["targets"],
            "split": {key: value for key, value in split.items() if value != ""},
            **{name: sent[name] for name in (*_LISTS, *_SWITCHES)},
        }
        further = {name: value for name, value in self._earlier.items() if name not in values}
        written = {name: value for name, value in values.items() if value} | further
        return yaml.safe_dump(written, sort_keys=False, default_flow_style=None, allow_unicode=True)


def values_of(recipe: str) -> dict[str, Any]:
    """A recipe's keys, if the form can show it without losing anything."""
    try:
        values = load_yaml(recipe)
    except UpstreamError:
        return {}
    if not isinstance(values, dict) or not isinstance(values.get("id"), str):
        return {}
    values = _given(values)
    split = values.get("split", {})
    names = [values.get(name, []) for name in _LISTS]
    is_plain = all(
        isinstance(each, list) and all(isinstance(n, str) for n in each) for each in names
    )
    return values if is_plain and isinstance(split, dict) and set(split) <= set(_SPLIT_KEYS) else {}


def _given(values: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def _shown(values: dict[str, Any]) -> dict[str, Any]:
    split = {"seed": 0, "test_fraction": 0.1} | _given(values.get("split", {}))
    fraction = split["test_fraction"]
    return {
        **values,
        **split,
        "test_percent": f"{100 * fraction:g}" if isinstance(fraction, float) else "",
        "seed": None if split["seed"] == "secret" else split["seed"],
    }
