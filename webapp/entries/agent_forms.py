from django import forms
from django.template.defaultfilters import filesizeformat

from benchmark.sandbox.image_archive import MAX_ARCHIVE_BYTES
from webapp.entries.agents import MAX_ARGUMENT_CHARACTERS
from webapp.entries.models.agent import web_address


class AgentForm(forms.Form):
    name = forms.CharField(max_length=100)
    image = forms.FileField(
        help_text="The output of docker save IMAGE -o agent.tar, plain or gzipped, "
        f"up to {filesizeformat(MAX_ARCHIVE_BYTES)}."
    )
    arguments = forms.CharField(
        required=False,
        max_length=MAX_ARGUMENT_CHARACTERS,
        help_text="Passed to the start command, split as a shell would.",
    )
    scaffold = forms.CharField(required=False, max_length=100, help_text="Such as AIDE.")
    model = forms.CharField(required=False, max_length=100, help_text="Its language model, if any.")
    source_url = forms.URLField(
        label="Link to the source",
        required=False,
        max_length=200,
        assume_scheme="https",
        validators=[web_address],
    )
