"""The forms that make an agent, of a new image or of one that is here already."""

import shlex
from typing import Any

from django import forms
from django.conf import settings
from django.template.defaultfilters import filesizeformat
from django.utils.html import format_html

from benchmark.images.archive import MAX_ARCHIVE_BYTES
from benchmark.images.references import MAX_REFERENCE_CHARACTERS
from benchmark.sandbox.agent_settings import (
    MAX_ARGUMENT_CHARACTERS,
    BadSetting,
    format_pairs,
    parse_pairs,
)
from webapp.accounts.fields import team_field
from webapp.accounts.models import User
from webapp.entries.models import Agent
from webapp.entries.models.agent import validate_sha256, validate_web_url
from webapp.submissions.image_uploads import get_open_uploads

SETTING_FIELDS = (
    "arguments", "variables", "secrets", "keep_secrets", "model_aliases", "config", "config_id",
)  # fmt: skip
# A browser's spelling checker may send the text to its maker.
CODE_INPUT_ATTRS = {"spellcheck": "false", "autocomplete": "off", "autocapitalize": "off"}


class SecretsInput(forms.Textarea):
    def format_value(self, value: Any) -> None:
        """Render no value, so that a refused form comes back without its secrets."""


class PairsField(forms.CharField):
    def __init__(self, *, example: str, widget: Any = forms.Textarea, **kwargs: Any) -> None:
        attributes = {"rows": 2, "placeholder": example, **CODE_INPUT_ATTRS}
        super().__init__(required=False, widget=widget(attributes), **kwargs)

    def clean(self, value: Any) -> dict[str, str]:
        try:
            return parse_pairs(value or "", field="")
        except BadSetting as error:
            raise forms.ValidationError(str(error)) from None


class BaseAgentForm(forms.Form):
    name = forms.CharField(max_length=100)
    scaffold = forms.CharField(required=False, max_length=100, help_text="Such as AIDE.")
    model = forms.CharField(required=False, max_length=100, help_text="Its language model, if any.")
    source_url = forms.URLField(
        label="Link to the source",
        required=False,
        max_length=200,
        assume_scheme="https",
        validators=[validate_web_url],
    )
    arguments = forms.CharField(
        required=False,
        max_length=MAX_ARGUMENT_CHARACTERS,
        widget=forms.TextInput(CODE_INPUT_ATTRS),
        help_text="Passed to the start command, split as a shell would.",
    )
    variables = PairsField(example="STEP_LIMIT=200", help_text="One NAME=value on each line.")
    secrets = PairsField(
        example="LICENCE_TOKEN=…",
        widget=SecretsInput,
        help_text="Variables that are stored encrypted, hidden in logs and never shown again. "
        "A model provider's key goes on your account page instead.",
    )
    model_aliases = PairsField(
        example="gpt-4o=a-listed-model",
        help_text="On each line, a model that the agent asks for, =, and one that this site lists.",
    )
    config = forms.FileField(
        label="MLE-bench's config.yaml",
        required=False,
        help_text="Supplies arguments and variables. What you type above is added, and your "
        "secrets fill its placeholders.",
    )
    config_id = forms.CharField(
        label="Agent id in config.yaml",
        required=False,
        max_length=200,
        widget=forms.TextInput(CODE_INPUT_ATTRS),
        help_text="Needed if the file has several.",
    )

    def add_team_field(self, user: User) -> None:
        if user.team_ids:
            field = self.fields["team"] = team_field(user)
            field.help_text = "Its members can launch the agent, and see its settings."

    def cleaned_settings(self) -> dict[str, Any]:
        return {key: value for key, value in self.cleaned_data.items() if key in SETTING_FIELDS}


class AgentForm(BaseAgentForm):
    image = forms.FileField(
        required=False,
        help_text="The output of docker save IMAGE -o agent.tar, plain or gzipped, "
        f"up to {filesizeformat(MAX_ARCHIVE_BYTES)}.",
    )
    sha256 = forms.CharField(
        label="SHA-256 of the file",
        required=False,
        validators=[validate_sha256],
        widget=forms.TextInput(CODE_INPUT_ATTRS),
        help_text="If what arrives has another, it is rejected.",
    )
    reference = forms.CharField(
        label="Or a registry reference",
        required=False,
        max_length=MAX_REFERENCE_CHARACTERS,
        widget=forms.TextInput(CODE_INPUT_ATTRS),
    )
    field_order = ["name", "image", "sha256", "reference"]

    def __init__(self, *args: Any, user: User, file_follows: bool = False, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.add_team_field(user)
        # The page's script sends this in place of the file.
        self.fields["upload"] = forms.ModelChoiceField(
            get_open_uploads(user),
            required=False,
            widget=forms.HiddenInput,
            error_messages={"invalid_choice": "The upload has expired, or been used."},
        )
        if settings.REGISTRIES:
            self.fields["reference"].help_text = format_html(
                "HOST/NAME:TAG, from {}. The site keeps a copy, so a moved tag changes nothing.",
                ", ".join(settings.REGISTRIES),
            )
        else:
            del self.fields["reference"]
            self.fields["image"].required = not (file_follows or self.data.get("upload"))


class ReuseForm(BaseAgentForm):
    def __init__(self, *args: Any, source: Agent, **kwargs: Any) -> None:
        initial = {
            **{key: getattr(source, key) for key in ("name", "scaffold", "model", "source_url")},
            "arguments": shlex.join(source.arguments),
            "variables": format_pairs(source.variables),
            "model_aliases": format_pairs(source.model_aliases),
            "keep_secrets": source.secret_names,
            "team": source.team_id,
        }
        super().__init__(*args, **{**kwargs, "initial": initial})
        self.add_team_field(source.owner)
        if source.secret_names:
            self.fields["keep_secrets"] = forms.MultipleChoiceField(
                label="Secrets to keep",
                choices=[(name, name) for name in source.secret_names],
                required=False,
                widget=forms.CheckboxSelectMultiple,
            )
            self.order_fields(["name", "scaffold", "model", "source_url", *SETTING_FIELDS])
