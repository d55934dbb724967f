from django.urls import path

from webapp.submissions.views import agents, entries, runs, uploads

urlpatterns = [
    path("submit/", uploads.upload_submission, name="submit"),
    path("agents/new/", agents.upload_agent, name="upload-agent"),
    path("agents/<int:pk>/", agents.agent_page, name="agent"),
    path("agents/<int:pk>/cost/", agents.launch_cost, name="launch-cost"),
    path("agents/<int:pk>/remove-image/", agents.remove_image, name="remove-image"),
    path("agents/<int:pk>/reuse/", agents.reuse_image, name="reuse-image"),
    path("archives/new/", uploads.upload_archive, name="upload-archive"),
    path("archives/<int:pk>/", uploads.archive_page, name="archive"),
    path("entries/mine/", entries.my_entries, name="my-entries"),
    path("entries/<int:pk>/", entries.entry_page, name="entry"),
    path("entries/<int:pk>/cancel/", entries.cancel_entry, name="cancel-entry"),
    path("entries/<int:pk>/disclosures/", entries.edit_disclosures, name="entry-disclosures"),
    path("entries/<int:pk>/publish/", entries.publish_entry, name="publish-entry"),
    path("entries/<int:pk>/report.json", entries.download_report, name="entry-report"),
    path("reports/new/", uploads.upload_reports, name="upload-reports"),
    path("runs/<int:pk>/", runs.run_page, name="run"),
    path("runs/<int:pk>/cancel/", runs.cancel_run, name="cancel-run"),
    path("runs/<int:pk>/files/", runs.run_kept_files, name="run-files"),
    path("runs/<int:pk>/fetches/", runs.browse_fetches, name="run-fetches"),
    path("runs/<int:pk>/files/browse/", runs.browse_files, name="browse-files"),
    path("runs/<int:pk>/log/", runs.run_log, name="run-log"),
    path("runs/<int:pk>/retry/", runs.retry_run, name="retry-run"),
    path("runs/<int:pk>/submission/", runs.run_submission, name="run-submission"),
    path("runs/<int:pk>/transcript/", runs.run_transcript, name="run-transcript"),
    path("runs/<int:pk>/transcript/browse/", runs.browse_calls, name="browse-calls"),
    path("uploads/<int:pk>/discard/", agents.discard_upload, name="discard-upload"),
]
