from django.urls import URLPattern, URLResolver, include, path

from webapp.vetting import views, wizard_views

_draft = [
    path("", wizard_views.draft_home, name="draft"),
    path("facts/", wizard_views.facts, name="draft-facts"),
    path("data/", wizard_views.raw_data, name="draft-data"),
    path("recipe/", wizard_views.recipe, name="draft-recipe"),
    path("grader/", wizard_views.grader, name="draft-grader"),
    path("field/", wizard_views.field, name="draft-field"),
    path("description/", wizard_views.description, name="draft-description"),
    path("checks/", wizard_views.checks, name="draft-checks"),
    path("review/", wizard_views.review, name="draft-review"),
]
_staff: list[URLPattern | URLResolver] = [
    path("", views.draft_queue, name="staff"),
    path("audit/", views.audit_trail, name="audit"),
    path("candidates/", views.candidate_list, name="candidates"),
    path("candidates/<slug:pk>/restore/", views.restore_candidate, name="restore-candidate"),
    path("competitions/", views.competition_list, name="staff-competitions"),
    path("competitions/<slug:pk>/", views.competition_page, name="staff-competition"),
    path("data/", views.preparing, name="preparing"),
    path("data/stop/", views.stop_preparing, name="stop-preparing"),
    path("drafts/new/", views.new_draft, name="new-draft"),
    path("drafts/<int:pk>/", include(_draft)),
    path("jobs/<int:pk>/", wizard_views.task_progress, name="job"),
    path("jobs/<int:pk>/cancel/", wizard_views.cancel_task, name="cancel-job"),
    path("regrades/<int:pk>/", views.regrade_page, name="regrade"),
    path("suites/", views.suite_list, name="staff-suites"),
    path("suites/new/", views.new_suite, name="new-suite"),
    path("suites/<slug:pk>/remove/", views.remove_suite, name="remove-suite"),
    path("versions/<int:pk>/draft/", views.new_version, name="new-version"),
    path("versions/<int:pk>/regrade/", views.preview_regrade, name="preview-regrade"),
]

urlpatterns = [
    path("proposals/", views.proposals, name="proposals"),
    path("staff/", include(_staff)),
]
