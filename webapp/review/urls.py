from django.urls import path

from webapp.review.views import decisions, queue

urlpatterns = [
    path("entries/<int:pk>/hide/", decisions.judge_entry, {"hidden": True}, name="hide-entry"),
    path("entries/<int:pk>/reply/", decisions.reply, name="reply"),
    path("entries/<int:pk>/restore/", decisions.judge_entry, {"hidden": False}, name="restore"),
    path("moderation/", decisions.moderation_log, name="moderation"),
    path("runs/<int:pk>/check-again/", decisions.check_run_again, name="recheck-run"),
    path(
        "runs/<int:pk>/disqualify/", decisions.judge_run, {"disqualified": True}, name="disqualify"
    ),
    path(
        "runs/<int:pk>/reinstate/", decisions.judge_run, {"disqualified": False}, name="reinstate"
    ),
    path("staff/flags/", queue.flag_queue, name="flags"),
    path("staff/flags/<int:pk>/", queue.flag_page, name="flag"),
    path("staff/flags/unchecked/", queue.unchecked_page, name="unchecked"),
]
