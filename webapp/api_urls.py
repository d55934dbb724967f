"""The routes under /api/v1/."""

from django.urls import include, path
from drf_spectacular.views import SpectacularJSONAPIView

from webapp.boards import api as boards
from webapp.competitions import api as competitions
from webapp.contamination import api as contamination
from webapp.entries.api import agents, archives, entries, image_uploads, reports, runs
from webapp.providers import api as providers
from webapp.workers import api as workers

app_name = "api"

urlpatterns = [
    path("", include("webapp.accounts.api_urls")),
    path("", include("webapp.quotas.api_urls")),
    path("", include("webapp.review.api_urls")),
    path("agents/", agents.AgentList.as_view()),
    path("agents/<int:pk>/", agents.AgentDetail.as_view()),
    path("archives/", archives.ArchiveUpload.as_view()),
    path("archives/<int:pk>/", archives.ArchiveDetail.as_view()),
    path("competitions/", competitions.CompetitionList.as_view()),
    path("competitions/<slug:pk>/", competitions.CompetitionDetail.as_view()),
    path("competitions/<slug:pk>/leaderboard/", boards.CompetitionLeaderboard.as_view()),
    path("entries/", entries.EntryList.as_view()),
    path("entries/<int:pk>/", entries.EntryDetail.as_view()),
    path("entries/<int:pk>/contamination/", contamination.Contamination.as_view()),
    path("entries/<int:pk>/pass-at-k/", boards.PassAtK.as_view()),
    path("entries/<int:pk>/publish/", entries.EntryPublish.as_view()),
    path("entries/<int:pk>/report/", reports.EntryReport.as_view()),
    path("entries/<int:pk>/timeline/", boards.Timeline.as_view()),
    path("providers/", providers.ProviderList.as_view()),
    path("providers/<slug:pk>/key/", providers.ProviderKeyView.as_view()),
    path("queue/", workers.WaitingList.as_view()),
    path("reports/", reports.ReportsUpload.as_view()),
    path("runs/<int:pk>/", runs.RunDetail.as_view()),
    path("runs/<int:pk>/attempts/", workers.AttemptList.as_view()),
    path("runs/<int:pk>/cancel/", runs.RunCancel.as_view()),
    path("runs/<int:pk>/files/", runs.RunFiles.as_view()),
    path("runs/<int:pk>/log/", runs.RunLog.as_view()),
    path("runs/<int:pk>/transcript/", runs.RunTranscript.as_view()),
    path("schema/", SpectacularJSONAPIView.as_view(), name="schema"),
    path("submissions/", runs.SubmissionUpload.as_view()),
    path("suites/", competitions.SuiteList.as_view()),
    path("suites/<slug:pk>/", competitions.SuiteDetail.as_view()),
    path("suites/<slug:pk>/compare/", boards.Compare.as_view()),
    path("suites/<slug:pk>/leaderboard/", boards.SuiteLeaderboard.as_view()),
    path("tracks/", entries.TrackList.as_view()),
    path("uploads/", image_uploads.UploadList.as_view(), name="uploads"),
    path("uploads/<int:pk>/", image_uploads.UploadDetail.as_view()),
    path("workers/", workers.WorkerList.as_view()),
]
