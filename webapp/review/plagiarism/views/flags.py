from dataclasses import dataclass
from zipfile import BadZipFile

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_safe

from benchmark.integrity.sources import UnreadableCode
from webapp.accounts.services import signed_in
from webapp.core.encryption import Undecryptable
from webapp.core.staff import reviewers_only
from webapp.entries.models import Run
from webapp.review.models import Flag, Kind
from webapp.review.plagiarism.models import Reference, RunCode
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
def side_by_side(request: HttpRequest, pk: int) -> HttpResponse:
    flag = get_object_or_404(flags_for(signed_in(request)), kind=Kind.PLAGIARISM, pk=pk)
    matches = _matches(flag)
    present = [each for each in matches if each.reference or each.run]
    match = next(iter(present or matches), None)
    if asked := request.GET.get("match"):
        match = next((each for each in matches if each.key == asked), None)
        if match is None:
            raise Http404("This flag has no such match.")
    context: dict[str, object] = {"flag": flag, "matches": matches, "match": match}
    if match and (other := match.reference or match.run):
        try:
            context["compared"] = compare(flag.run, other)
        except Undecryptable as error:
            context["problem"] = f"The code is not shown, as its secrets cannot be masked. {error}"
        except (BadZipFile, FileNotFoundError, RunCode.DoesNotExist, UnreadableCode):
            context["problem"] = "The code of one side is no longer stored."
    return render(request, "plagiarism/side_by_side.html", context)


def _matches(flag: Flag) -> list[Match]:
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
