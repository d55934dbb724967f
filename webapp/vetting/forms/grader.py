from typing import Any

import yaml
from django import forms

import graders
from benchmark.upstream.bounded_yaml import load_yaml
from benchmark.upstream.errors import UpstreamError
from graders.registry import METRICS
from webapp.core.edit_forms import EditForm
from webapp.vetting.forms.fields import Paragraphs
from webapp.vetting.models import Draft

MAX_DECLARATION_CHARACTERS = 100_000


class GraderForm(EditForm):
    metric = forms.ChoiceField()
    label = forms.CharField(
        label="Its name on the boards", max_length=80, required=False, help_text="Such as Accuracy."
    )
    more = Paragraphs(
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
        ways = {name: "lower" if METRICS[name].lower_is_better else "higher" for name in names}
        choices = [(name, f"{name} ({way} is better)") for name, way in ways.items()]
        self.fields["metric"] = forms.ChoiceField(choices=[("", "Choose one"), *choices])
        made = draft.manifest
        self._columns = {"key": list(made.key), "targets": list(made.targets)} if made else {}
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


def _default_label(metric: str) -> str:
    words = metric.replace("-", " ")
    acronyms = {"auc", "f1", "iou", "kl", "lrap", "mae", "map", "rmse", "rmsle", "roc"}
    label = " ".join(word.upper() if word in acronyms else word for word in words.split())
    return label[:1].upper() + label[1:]
