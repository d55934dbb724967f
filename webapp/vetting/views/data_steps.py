"""The steps that give a draft its files: raw data, the recipe and the leaderboard."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from benchmark import kaggle, preparing
from webapp.accounts.services import signed_in
from webapp.core.forms import form_for, is_asked, refusals_as_messages, refusals_on
from webapp.core.staff import staff_only
from webapp.core.uploads import accepts_upload
from webapp.vetting import drafts, jobs
from webapp.vetting.forms.data import FolderForm, KaggleForm, LeaderboardForm, LinesForm, UploadForm
from webapp.vetting.forms.recipe import RecipeForm, RecipeTextForm, values_of
from webapp.vetting.job_steps import remove_unused_files
from webapp.vetting.models import Draft, JobKind, JobState
from webapp.vetting.views.frame import find_draft, step_page


@accepts_upload(jobs.MAX_UPLOAD_BYTES, operators_only=True)
@staff_only
def raw_data(request: HttpRequest, pk: int) -> HttpResponse:
    draft = find_draft(pk)
    if is_asked(request, "keep"):
        with refusals_as_messages(request):
            drafts.keep_bases_data(user=signed_in(request), draft=draft)
            remove_unused_files(draft)
        return redirect(request.path)
    forms = {
        "upload": form_for(request, UploadForm, "upload"),
        "folder": form_for(request, FolderForm, "folder"),
        "kaggle": _kaggle_form(request, draft),
    }
    services: dict[str, Any] = {
        "upload": jobs.upload_raw,
        "folder": jobs.use_folder,
        "kaggle": jobs.download_raw,
    }
    for name, form in forms.items():
        if form.is_valid():
            with refusals_on(form):
                services[name](user=signed_in(request), draft=draft, **form.cleaned_data)
                return redirect(request.path)
    return step_page(request, draft, "data", forms=forms, no_kaggle=kaggle.unavailable())


@staff_only
def recipe(request: HttpRequest, pk: int) -> HttpResponse:
    draft = find_draft(pk)
    tried = _unfinished_recipe(draft)
    text = tried or draft.recipe or preparing.bundled_recipe(draft.competition_id) or ""
    tables = [each for each in (draft.raw_survey or {}).get("tables", []) if "columns" in each]
    table = _chosen_table(tables, request.GET.get("table") or values_of(text).get("table"))

    text_form = form_for(request, RecipeTextForm, "text", initial={"recipe": text})
    form = None
    if table:
        others = [each["path"] for each in tables if each is not table]
        form = form_for(request, RecipeForm, table=table, others=others, recipe=text)
    for sent in (form, text_form):
        if sent and sent.is_valid():
            with refusals_on(sent):
                asked = (
                    sent.recipe() if isinstance(sent, RecipeForm) else sent.cleaned_data["recipe"]
                )
                jobs.prepare_data(user=signed_in(request), draft=draft, recipe=asked)
                return redirect(request.path + ("?as=yaml" if sent is text_form else ""))
    fits_form = not text or bool(values_of(text))
    as_text = request.GET.get("as") == "yaml" or is_asked(request, "text") or not fits_form
    context: dict[str, Any] = {
        "form": form,
        "text_form": text_form,
        "tables": tables,
        "table": table,
    }
    context["is_only_tried"] = tried not in ("", draft.recipe)
    return step_page(request, draft, "recipe", as_text=as_text, fits_form=fits_form, **context)


@accepts_upload(kaggle.MAX_LEADERBOARD_BYTES, operators_only=True)
@staff_only
def field(request: HttpRequest, pk: int) -> HttpResponse:
    draft, user = find_draft(pk), signed_in(request)
    upload = form_for(request, LeaderboardForm, "upload", initial={"kind": draft.field_kind})
    fetch = _kaggle_form(request, draft)
    chosen = {name: (draft.chosen_lines or {}).get(name) for name in drafts.LINES}
    lines = form_for(request, LinesForm, "lines", current=chosen)
    if upload.is_valid():
        with refusals_on(upload):
            kind, source = upload.cleaned_data["kind"], upload.cleaned_data["file"].name
            board = upload.leaderboard
            drafts.set_field(user=user, draft=draft, leaderboard=board, kind=kind, source=source)
            return redirect(request.path)
    if fetch.is_valid():
        with refusals_on(fetch):
            jobs.fetch_leaderboard(user=user, draft=draft, **fetch.cleaned_data)
            return redirect(request.path)
    if lines.is_valid():
        with refusals_on(lines):
            drafts.choose_lines(user=user, draft=draft, lines=lines.lines)
            return redirect(request.path)
    forms = {"upload": upload, "kaggle": fetch, "lines": lines}
    return step_page(request, draft, "field", forms=forms, no_kaggle=kaggle.unavailable())


def _unfinished_recipe(draft: Draft) -> str:
    """The last try, if it made no data. It is kept for mending, so a locked draft has none."""
    last = draft.jobs.filter(kind=JobKind.PREPARE).last()
    is_unfinished = last and last.state != JobState.FINISHED and draft.is_editable
    return str(last.inputs["recipe"]) if last and is_unfinished else ""


def _kaggle_form(request: HttpRequest, draft: Draft) -> KaggleForm:
    return form_for(request, KaggleForm, "kaggle", initial={"address": draft.competition_id})


def _chosen_table(tables: list[dict[str, Any]], path: object) -> dict[str, Any] | None:
    """The one that was asked for, or else the likeliest."""
    return max(
        tables, key=lambda t: (t["path"] == path, "train" in t["path"].lower()), default=None
    )
