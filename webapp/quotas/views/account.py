from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from webapp.accounts.services import signed_in
from webapp.core.listing import page_of
from webapp.quotas.overview import grants_of, overview_of


@login_required
@require_safe
def quotas_page(request: HttpRequest) -> HttpResponse:
    user = signed_in(request)
    context = {"overview": overview_of(user), "page": page_of(request, grants_of(user))}
    return render(request, "quotas/quotas.html", context)
