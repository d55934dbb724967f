"""The pages that manage references, and the one that shows a match side by side."""

from dataclasses import dataclass
from zipfile import BadZipFile

from django.contrib import messages
from django.db.models import Count, Q
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_safe

from benchmark import kaggle
from benchmark.integrity.sources import UnreadableCode
from benchmark.kaggle.notebooks import MAX_NOTEBOOKS
from webapp.accounts.services import current_user
from webapp.competitions.models import Competition
from webapp.core.encryption import DecryptionError
from webapp.core.forms import bind_form, errors_on_form, is_action_posted
from webapp.core.listing import get_search_query, paginate
from webapp.core.validation import accepts_upload, is_id
from webapp.core.views import reviewers_only
from webapp.entries.models import Run
from webapp.review.models import Flag
from webapp.review.plagiarism import references
from webapp.review.plagiarism.forms import BoilerplateForm, FetchForm, UploadForm
from webapp.review.plagiarism.models import Fetch, Reference, RunCode
from webapp.review.plagiarism.side_by_side import compare
from webapp.review.selectors import flags_for


@dataclass(frozen=True)
class Match:
    key: str
    title: str
    reference: Reference | None = None
    run: Run | None = None


@reviewers_only
@require_safe
def overview(request: HttpRequest) -> HttpResponse:
    search = get_search_query(request)
    competitions = Competition.objects.filter(Q(id__icontains=search) | Q(title__icontains=search))
    counted = competitions.annotate(
        notebooks=Count("references", filter=Q(references__is_boilerplate=False)),
        boilerplate=Count("references", filter=Q(references__is_boilerplate=True)),
    )
    context = {
        "search": search,
        "competitions": counted.order_by("id"),
        "general": Reference.objects.filter(competition=None).count(),
    }
    return render(request, "plagiarism/overview.html", context)


@accepts_upload(references.MAX_UPLOAD_BYTES)
@reviewers_only
def reference_list(request: HttpRequest, pk: str | None = None) -> HttpResponse:
    """A competition's references or, without `pk`, the boilerplate for all competitions."""
    user = current_user(request)
    competition = get_object_or_404(Competition, pk=pk) if pk else None
    upload = bind_form(request, UploadForm if competition else BoilerplateForm, "upload")
    if competition and not user.is_staff and "is_boilerplate" not in upload.data:
        del upload.fields["is_boilerplate"]  # if it is sent anyway, the service refuses it
    if upload.is_valid():
        with errors_on_form(upload):
            options = {"is_boilerplate": competition is None, **upload.cleaned_data}
            added = references.upload_references(user=user, competition=competition, **options)
            (messages.warning if added.left_out else messages.success)(request, str(added))
            return redirect(request.path)
    if is_action_posted(request, "remove"):
        _remove_selected(request, competition)
        return redirect(request.path)
    rows = Reference.objects.filter(competition=competition).defer("marks", "blocks")
    page = paginate(request, rows.select_related("added_by"))
    context: dict[str, object] = {"competition": competition, "upload": upload, "page": page}
    if competition:
        initial = {"address": competition.source_url if competition.is_on_kaggle else ""}
        fetch_form = bind_form(request, FetchForm, "fetch", initial=initial)
        if fetch_form.is_valid():
            with errors_on_form(fetch_form):
                references.start_fetch(
                    user=user, competition=competition, **fetch_form.cleaned_data
                )
                return redirect(request.path)
        fetch = Fetch.objects.filter(competition=competition).first()
        context |= {
            "fetch_form": fetch_form,
            "fetch": fetch,
            "top": MAX_NOTEBOOKS,
            "no_kaggle": kaggle.why_unavailable(),
        }
    return render(request, "plagiarism/references.html", context)


@reviewers_only
@require_safe
def side_by_side(request: HttpRequest, pk: int) -> HttpResponse:
    flag = get_object_or_404(flags_for(current_user(request)), kind="plagiarism", pk=pk)
    matches = _get_matches(flag)
    present = [each for each in matches if each.reference or each.run]
    match = next(iter(present or matches), None)
    if key := request.GET.get("match"):
        match = next((each for each in matches if each.key == key), None)
        if match is None:
            raise Http404("This flag has no such match.")
    context: dict[str, object] = {"flag": flag, "matches": matches, "match": match}
    if match and (other := match.reference or match.run):
        try:
            context["compared"] = compare(flag.run, other)
        except DecryptionError as error:
            context["problem"] = f"The code is not shown, as its secrets cannot be masked. {error}"
        except (BadZipFile, FileNotFoundError, RunCode.DoesNotExist, UnreadableCode):
            context["problem"] = "The code of one side is no longer stored."
    return render(request, "plagiarism/side_by_side.html", context)


def _remove_selected(request: HttpRequest, competition: Competition | None) -> None:
    user = current_user(request)
    selected = request.POST.getlist("references")
    ids = [int(each) for each in selected if is_id(each)]
    if count := references.remove_references(user=user, competition=competition, ids=ids):
        messages.success(request, f"Removed: {count}.")
    else:
        messages.error(request, "Pick the files to remove.")


def _get_matches(flag: Flag) -> list[Match]:
    reference_ids, run_ids = flag.evidence.get("references", []), flag.evidence.get("runs", [])
    references = Reference.objects.defer("marks", "blocks").in_bulk(reference_ids)
    runs = Run.objects.select_related("entry").in_bulk(run_ids)
    return [
        *(
            Match(
                f"reference-{pk}", str(references.get(pk, "Removed notebook")), references.get(pk)
            )
            for pk in reference_ids
        ),
        *(Match(f"run-{pk}", f"Run {pk}", run=runs.get(pk)) for pk in run_ids),
    ]
