from django import forms

from benchmark.integrity.sources import MAX_FILE_BYTES
from graders.units import describe_bytes
from webapp.core.forms import MultipleFileField, MultipleFileInput
from webapp.review.plagiarism.references import MAX_FILES, MAX_UPLOAD_BYTES


class BoilerplateForm(forms.Form):
    uploads = MultipleFileField(
        label="Files",
        allow_empty_file=True,  # a scaffold's folder may well hold an empty __init__.py
        widget=MultipleFileInput({"accept": ".py,.ipy,.ipynb,.irnb,.R,.Rmd,.qmd"}),
        help_text=f"Up to {MAX_FILES} .py, .ipynb, .R or .Rmd files, of "
        f"{describe_bytes(MAX_FILE_BYTES)} each and {describe_bytes(MAX_UPLOAD_BYTES)} in all. "
        "Only their code is kept.",
    )


class UploadForm(BoilerplateForm):
    is_boilerplate = forms.BooleanField(
        required=False, label="They are boilerplate, such as starter code, which any run may hold"
    )


class FetchForm(forms.Form):
    address = forms.CharField(label="Its address or slug on Kaggle", max_length=300)
