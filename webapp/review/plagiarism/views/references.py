from django.contrib import messages
from django.db.models import Count, Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_safe

from benchmark import kaggle
from benchmark.kaggle.notebooks import TOP
from webapp.accounts.services import signed_in
from webapp.competitions.models import Competition
from webapp.core.forms import form_for, is_asked, refusals_on
from webapp.core.ids import is_id
from webapp.core.listing import page_of, search_in
from webapp.core.staff import reviewers_only
from webapp.core.uploads import accepts_upload
from webapp.review.plagiarism import fetching, references
from webapp.review.plagiarism.forms import BoilerplateForm, FetchForm, UploadForm
from webapp.review.plagiarism.models import Fetch, Reference


@reviewers_only
@require_safe
def overview(request: HttpRequest) -> HttpResponse:
    search = search_in(request)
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
    """Without `pk`, the boilerplate for all competitions."""
    user = signed_in(request)
    competition = get_object_or_404(Competition, pk=pk) if pk else None
    upload = form_for(request, UploadForm if competition else BoilerplateForm, "upload")
    if competition and not user.is_staff and "is_boilerplate" not in upload.data:
        del upload.fields["is_boilerplate"]  # one that is sent all the same is refused below
    if upload.is_valid():
        with refusals_on(upload):
            chosen = {"is_boilerplate": competition is None, **upload.cleaned_data}
            added = references.upload_references(user=user, competition=competition, **chosen)
            (messages.warning if added.left_out else messages.success)(request, str(added))
            return redirect(request.path)
    if is_asked(request, "remove"):
        _remove(request, competition)
        return redirect(request.path)
    listed = Reference.objects.filter(competition=competition).defer("marks", "blocks")
    page = page_of(request, listed.select_related("added_by"))
    context: dict[str, object] = {"competition": competition, "upload": upload, "page": page}
    if competition:
        initial = {"address": competition.source_url if competition.is_on_kaggle else ""}
        asking = form_for(request, FetchForm, "fetch", initial=initial)
        if asking.is_valid():
            with refusals_on(asking):
                fetching.start_fetch(user=user, competition=competition, **asking.cleaned_data)
                return redirect(request.path)
        fetch = Fetch.objects.filter(competition=competition).first()
        context |= {"asking": asking, "fetch": fetch, "top": TOP, "obstacle": kaggle.unavailable()}
    return render(request, "plagiarism/references.html", context)


def _remove(request: HttpRequest, competition: Competition | None) -> None:
    user = signed_in(request)
    picked = request.POST.getlist("references")
    ids = [int(each) for each in picked if is_id(each)]
    if count := references.remove_references(user=user, competition=competition, ids=ids):
        messages.success(request, f"Removed: {count}.")
    else:
        messages.error(request, "Pick the files to remove.")
