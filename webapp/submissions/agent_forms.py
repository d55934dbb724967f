import shlex
from typing import Any

from django import forms
from django.conf import settings
from django.template.defaultfilters import filesizeformat
from django.utils.html import format_html

from benchmark.sandbox.agent_settings import (
    MAX_ARGUMENT_CHARACTERS,
    BadSetting,
    format_pairs,
    parse_pairs,
)
from benchmark.sandbox.image_archive import MAX_ARCHIVE_BYTES
from benchmark.sandbox.references import MAX_REFERENCE_CHARACTERS
from webapp.accounts.fields import team_field
from webapp.accounts.models import User
from webapp.entries.models import Agent
from webapp.entries.models.agent import web_address
from webapp.entries.models.image_upload import sha256_hex
from webapp.submissions.image_uploads import uploads_of

SETTING_FIELDS = (
    "arguments", "variables", "secrets", "keep_secrets", "model_aliases", "config", "config_id",
)  # fmt: skip
# A browser's spelling checker may send the text to its maker.
AS_CODE = {"spellcheck": "false", "autocomplete": "off", "autocapitalize": "off"}


class SecretsInput(forms.Textarea):
    def format_value(self, value: Any) -> None:
        """A refused form comes back without them."""


class PairsField(forms.CharField):
    def __init__(self, *, example: str, widget: Any = forms.Textarea, **kwargs: Any) -> None:
        attributes = {"rows": 2, "placeholder": example, **AS_CODE}
        super().__init__(required=False, widget=widget(attributes), **kwargs)

    def clean(self, value: Any) -> dict[str, str]:
        try:
            return parse_pairs(value or "", field="")
        except BadSetting as error:
            raise forms.ValidationError(str(error)) from None


class AgentFields(forms.Form):
    name = forms.CharField(max_length=100)
    scaffold = forms.CharField(required=False, max_length=100, help_text="Such as AIDE.")
    model = forms.CharField(required=False, max_length=100, help_text="Its language model, if any.")
    source_url = forms.URLField(
        label="Link to the source",
        required=False,
        max_length=200,
        assume_scheme="https",
        validators=[web_address],
    )
    arguments = forms.CharField(
        required=False,
        max_length=MAX_ARGUMENT_CHARACTERS,
        widget=forms.TextInput(AS_CODE),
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
        widget=forms.TextInput(AS_CODE),
        help_text="Needed if the file has several.",
    )

    def offer_teams(self, user: User) -> None:
        if user.team_ids:
            self.fields["team"] = team_field(user)
            self.fields[
                "team"
            ].help_text = "Its members can launch the agent, and see its settings."

    def cleaned_settings(self) -> dict[str, Any]:
        return {key: value for key, value in self.cleaned_data.items() if key in SETTING_FIELDS}


class AgentForm(AgentFields):
    image = forms.FileField(
        required=False,
        help_text="The output of docker save IMAGE -o agent.tar, plain or gzipped, "
        f"up to {filesizeformat(MAX_ARCHIVE_BYTES)}.",
    )
    sha256 = forms.CharField(
        label="SHA-256 of the file",
        required=False,
        validators=[sha256_hex],
        widget=forms.TextInput(AS_CODE),
        help_text="If what arrives has another, it is rejected.",
    )
    reference = forms.CharField(
        label="Or a registry reference",
        required=False,
        max_length=MAX_REFERENCE_CHARACTERS,
        widget=forms.TextInput(AS_CODE),
    )
    field_order = ["name", "image", "sha256", "reference"]

    def __init__(self, *args: Any, user: User, file_follows: bool = False, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.offer_teams(user)
        # The page's script sends this in place of the file.
        self.fields["upload"] = forms.ModelChoiceField(
            uploads_of(user),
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


class ReuseForm(AgentFields):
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
        self.offer_teams(source.owner)
        if source.secret_names:
            self.fields["keep_secrets"] = forms.MultipleChoiceField(
                label="Secrets to keep",
                choices=[(name, name) for name in source.secret_names],
                required=False,
                widget=forms.CheckboxSelectMultiple,
            )
            self.order_fields(["name", "scaffold", "model", "source_url", *SETTING_FIELDS])
