"""The steps that are typed in: facts, the grader and the descriptions."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from webapp.accounts.services import signed_in
from webapp.core.forms import form_for, refusals_on
from webapp.core.staff import staff_only
from webapp.core.uploads import accepts_upload
from webapp.vetting import drafts
from webapp.vetting.forms.grader import GraderForm
from webapp.vetting.forms.texts import MAX_DESCRIPTION_CHARACTERS, DescriptionForm, FactsForm
from webapp.vetting.selectors import categories, giveaways_in
from webapp.vetting.views.frame import find_draft, step_page


@staff_only
def facts(request: HttpRequest, pk: int) -> HttpResponse:
    draft = find_draft(pk)
    form = form_for(request, FactsForm, draft=draft)
    if form.is_valid():
        with refusals_on(form):
            drafts.edit_texts(user=signed_in(request), draft=draft, values=form.edits())
            return redirect("draft-data", pk)
    return step_page(request, draft, "facts", form=form, categories=categories())


@staff_only
def grader(request: HttpRequest, pk: int) -> HttpResponse:
    draft = find_draft(pk)
    form = form_for(request, GraderForm, draft=draft)
    if form.is_valid():
        with refusals_on(form):
            user = signed_in(request)
            form.whole()
            drafts.set_grader(user=user, draft=draft, grader=form.grader, metric=form.metric_name)
            return redirect("draft-field", pk)
    return step_page(request, draft, "grader", form=form)


@accepts_upload(2 * 4 * MAX_DESCRIPTION_CHARACTERS, operators_only=True)  # two, in UTF-8
@staff_only
def description(request: HttpRequest, pk: int) -> HttpResponse:
    draft = find_draft(pk)
    form = form_for(request, DescriptionForm, draft=draft)
    if form.is_valid():
        with refusals_on(form):
            drafts.edit_texts(user=signed_in(request), draft=draft, values=form.edits())
            if "then" in request.POST:
                return redirect("draft-checks", pk)
            messages.success(request, "The descriptions are saved.")
            return redirect(request.path)
    return step_page(request, draft, "description", form=form, giveaways=giveaways_in(draft))
