from django.urls import URLPattern, URLResolver, include, path

from webapp.vetting.views import (
    candidates,
    data_steps,
    frame,
    queue,
    review_steps,
    suites,
    text_steps,
    versions,
)

_draft = [
    path("", frame.draft_home, name="draft"),
    path("facts/", text_steps.facts, name="draft-facts"),
    path("data/", data_steps.raw_data, name="draft-data"),
    path("recipe/", data_steps.recipe, name="draft-recipe"),
    path("grader/", text_steps.grader, name="draft-grader"),
    path("field/", data_steps.field, name="draft-field"),
    path("description/", text_steps.description, name="draft-description"),
    path("checks/", review_steps.checks, name="draft-checks"),
    path("review/", review_steps.decide, name="draft-review"),
]
_staff: list[URLPattern | URLResolver] = [
    path("", queue.queue, name="staff"),
    path("audit/", queue.audit_trail, name="audit"),
    path("candidates/", candidates.candidate_list, name="candidates"),
    path("candidates/<slug:pk>/restore/", candidates.restore_candidate, name="restore-candidate"),
    path("competitions/", versions.competition_list, name="staff-competitions"),
    path("competitions/<slug:pk>/", versions.competition_page, name="staff-competition"),
    path("drafts/new/", queue.new_draft, name="new-draft"),
    path("drafts/<int:pk>/", include(_draft)),
    path("jobs/<int:pk>/", frame.job_progress, name="job"),
    path("jobs/<int:pk>/cancel/", frame.cancel_job, name="cancel-job"),
    path("regrades/<int:pk>/", versions.regrade_page, name="regrade"),
    path("suites/", suites.suite_list, name="staff-suites"),
    path("suites/new/", suites.new_suite, name="new-suite"),
    path("suites/<slug:pk>/remove/", suites.remove_suite, name="remove-suite"),
    path("versions/<int:pk>/draft/", versions.new_version, name="new-version"),
    path("versions/<int:pk>/regrade/", versions.preview_regrade, name="preview-regrade"),
]

urlpatterns = [
    path("proposals/", candidates.proposals, name="proposals"),
    path("staff/", include(_staff)),
]
