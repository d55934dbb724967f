from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from webapp.accounts.services import signed_in
from webapp.core.forms import form_for, refusals_as_messages, refusals_on
from webapp.entries.selectors import own_entry
from webapp.submissions import publishing
from webapp.submissions.forms import DisclosuresForm


@login_required
def edit_disclosures(request: HttpRequest, pk: int) -> HttpResponse:
    entry = own_entry(request, pk)
    form = form_for(request, DisclosuresForm, instance=entry)
    if form.is_valid():
        with refusals_on(form):
            publishing.update_entry(user=signed_in(request), entry=entry, **form.edits())
            messages.success(request, "Your changes were saved.")
            return redirect(entry)
    return render(request, "entries/disclosures.html", {"entry": entry, "form": form})


@login_required
@require_POST
def publish_entry(request: HttpRequest, pk: int) -> HttpResponse:
    entry = own_entry(request, pk)
    with refusals_as_messages(request):
        publishing.publish_entry(user=signed_in(request), entry=entry)
        messages.success(request, "The entry was published.")
    return redirect(entry)
