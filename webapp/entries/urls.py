from django.urls import path

from webapp.entries.views import agents, archives, entries, new_agents, records, reports, runs

urlpatterns = [
    path("submit/", runs.upload_submission, name="submit"),
    path("agents/new/", new_agents.upload_agent, name="upload-agent"),
    path("agents/<int:pk>/", agents.agent_page, name="agent"),
    path("agents/<int:pk>/reuse/", new_agents.reuse_image, name="reuse-image"),
    path("archives/new/", archives.upload_archive, name="upload-archive"),
    path("archives/<int:pk>/", archives.archive_page, name="archive"),
    path("entries/mine/", entries.my_entries, name="my-entries"),
    path("entries/<int:pk>/", entries.entry_page, name="entry"),
    path("entries/<int:pk>/cancel/", entries.cancel_entry, name="cancel-entry"),
    path("entries/<int:pk>/report.json", reports.download_report, name="entry-report"),
    path("reports/new/", reports.upload_reports, name="upload-reports"),
    path("runs/<int:pk>/", runs.run_page, name="run"),
    path("runs/<int:pk>/cancel/", runs.cancel_run, name="cancel-run"),
    path("runs/<int:pk>/files/", records.run_kept_files, name="run-files"),
    path("runs/<int:pk>/files/browse/", records.browse_files, name="browse-files"),
    path("runs/<int:pk>/log/", records.run_log, name="run-log"),
    path("runs/<int:pk>/retry/", runs.retry_run, name="retry-run"),
    path("runs/<int:pk>/submission/", records.run_submission, name="run-submission"),
    path("runs/<int:pk>/transcript/", records.run_transcript, name="run-transcript"),
    path("runs/<int:pk>/transcript/browse/", records.browse_calls, name="browse-calls"),
    path("uploads/<int:pk>/discard/", new_agents.discard_upload, name="discard-upload"),
]
