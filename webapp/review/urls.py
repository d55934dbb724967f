from django.urls import path

from webapp.review import views

urlpatterns = [
    path("entries/<int:pk>/hide/", views.moderate_entry, {"hidden": True}, name="hide-entry"),
    path("entries/<int:pk>/reply/", views.reply, name="reply"),
    path("entries/<int:pk>/restore/", views.moderate_entry, {"hidden": False}, name="restore"),
    path("moderation/", views.moderation_log, name="moderation"),
    path("runs/<int:pk>/check-again/", views.recheck_run, name="recheck-run"),
    path(
        "runs/<int:pk>/disqualify/", views.moderate_run, {"disqualified": True}, name="disqualify"
    ),
    path("runs/<int:pk>/reinstate/", views.moderate_run, {"disqualified": False}, name="reinstate"),
    path("staff/flags/", views.flag_queue, name="flags"),
    path("staff/flags/<int:pk>/", views.flag_page, name="flag"),
    path("staff/flags/unchecked/", views.unchecked_page, name="unchecked"),
]
