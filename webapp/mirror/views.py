from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from webapp.mirror.models import MirrorRules


@require_safe
@login_required
def mirror_page(request: HttpRequest) -> HttpResponse:
    return render(request, "mirror/offer.html", {"rules": MirrorRules.load()})
