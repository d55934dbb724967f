from django.contrib.auth.decorators import login_required
from django.core.paginator import Paginator
from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from webapp.accounts.services import signed_in
from webapp.core.staff import PAGE_ROWS
from webapp.quotas.models import Grant
from webapp.quotas.overview import overview_of


@login_required
@require_safe
def quotas_page(request: HttpRequest) -> HttpResponse:
    user = signed_in(request)
    grants = Grant.objects.filter(Q(user=user) | Q(team__in=user.team_ids))
    pages = Paginator(grants.select_related("user", "team", "operator"), PAGE_ROWS)
    context = {"overview": overview_of(user), "page": pages.get_page(request.GET.get("page"))}
    return render(request, "quotas/quotas.html", context)
