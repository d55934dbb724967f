from django.urls import path

from webapp.entries.views import agents, archives, entries, reports, runs

urlpatterns = [
    path("submit/", runs.upload_submission, name="submit"),
    path("agents/new/", agents.upload_agent, name="upload-agent"),
    path("agents/<int:pk>/", agents.agent_page, name="agent"),
    path("archives/new/", archives.upload_archive, name="upload-archive"),
    path("archives/<int:pk>/", archives.archive_page, name="archive"),
    path("entries/mine/", entries.my_entries, name="my-entries"),
    path("entries/<int:pk>/", entries.entry_page, name="entry"),
    path("entries/<int:pk>/cancel/", entries.cancel_entry, name="cancel-entry"),
    path("entries/<int:pk>/report.json", reports.download_report, name="entry-report"),
    path("reports/new/", reports.upload_reports, name="upload-reports"),
    path("runs/<int:pk>/", runs.run_page, name="run"),
    path("runs/<int:pk>/cancel/", runs.cancel_run, name="cancel-run"),
    path("runs/<int:pk>/files/", runs.run_kept_files, name="run-files"),
    path("runs/<int:pk>/log/", runs.run_log, name="run-log"),
    path("runs/<int:pk>/retry/", runs.retry_run, name="retry-run"),
    path("runs/<int:pk>/submission/", runs.run_submission, name="run-submission"),
]
