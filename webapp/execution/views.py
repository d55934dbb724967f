from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_safe

from webapp.core.listing import page_of
from webapp.entries.models import Entry
from webapp.entries.models.entry import visible_to
from webapp.entries.selectors import LARGE_VERSION_FIELDS, visible_runs
from webapp.execution.charts import load_charts
from webapp.workers.models import LIVE_STATES, Attempt
from webapp.workers.queue import Queue

ENTRIES_ON_A_PAGE = 25
SHOWN_RUNNING = 50


@require_safe
def queue_page(request: HttpRequest) -> HttpResponse:
    queue = Queue()
    page = page_of(request, queue.waiting, ENTRIES_ON_A_PAGE)
    visible = Entry.objects.filter(visible_to(request.user)).select_related("owner", "team")
    entries = visible.in_bulk([each.line.entry for each in page])
    live = Attempt.objects.filter(state__in=LIVE_STATES)
    related = ("run__entry__owner", "run__entry__team", "run__version__competition")
    running = live.select_related(*related).defer(
        "log_tail",
        "usage_json",
        *(f"run__{name}" for name in LARGE_VERSION_FIELDS),
    )
    context = {
        "workers": [(worker, queue.hosts[worker.name]) for worker in queue.workers],
        "page": page,
        "waiting": [(entries.get(each.line.entry), each, queue.position(each)) for each in page],
        "waiting_count": sum(each.line.length for each in queue.waiting),
        "running": [
            (each, each.run.entry.is_listed or each.run.entry.is_open_to(request.user))
            for each in running.order_by("pk")[:SHOWN_RUNNING]
        ],
        "running_count": live.count(),
    }
    return render(request, "workers/queue.html", context)


@require_safe
def run_load(request: HttpRequest, pk: int) -> HttpResponse:
    """A part of the run's page, which it fetches less often than the rest."""
    run = get_object_or_404(visible_runs(request.user), pk=pk)
    latest = run.attempts.defer("log_tail").last()
    charts = load_charts(list(latest.samples.all())) if latest else []
    return render(request, "workers/load.html", {"run": run, "charts": charts})
