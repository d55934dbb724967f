"""An entry's medal rate as an image for READMEs."""

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.cache import cache_control
from django.views.decorators.http import require_safe

from webapp.boards.models import Standing, standings_of
from webapp.entries.models import Entry, Provenance
from webapp.entries.selectors import listed_entries

CHARACTER_PIXELS = 6.3
PADDING_PIXELS = 7
COLOURS: dict[str, str] = {
    Provenance.VERIFIED: "#166a3f",
    Provenance.UPLOADED: "#5c6068",
    Provenance.IMPORTED: "#1d57b8",
}


@require_safe
@cache_control(max_age=300)
def badge(request: HttpRequest, pk: int) -> HttpResponse:
    entry = get_object_or_404(listed_entries(), pk=pk)  # caches share the reply
    standings = standings_of(entry)
    wanted = request.GET.get("suite")
    standing = next((each for each in standings if wanted in (None, each.suite_id)), None)
    if standing is None and wanted:
        raise Http404
    label = standing.suite.title if standing else "Medalboard"
    value = f"{_figure(entry, standing)} · {entry.provenance}"
    widths = [round(len(text) * CHARACTER_PIXELS) for text in (label, value)]
    split = widths[0] + 2 * PADDING_PIXELS
    context = {
        "parts": zip((label, value), (PADDING_PIXELS, split + PADDING_PIXELS), widths, strict=True),
        "description": f"{label}: {value}",
        "split": split,
        "width": split + widths[1] + 2 * PADDING_PIXELS,
        "colour": COLOURS[entry.provenance],
    }
    return render(request, "boards/badge.svg", context, content_type="image/svg+xml")


def _figure(entry: Entry, standing: Standing | None) -> str:
    if entry.is_sealed:
        return "incomplete"
    if standing is None:
        tallies = list(entry.competition_standings.values_list("medals", "runs"))
        return (
            f"{sum(medals for medals, _ in tallies)} of {sum(n for _, n in tallies)} runs medalled"
        )
    if not standing.is_complete:
        return "incomplete"
    return f"{standing.any_medal:.1f}% medals" + " (provisional)" * standing.is_provisional
