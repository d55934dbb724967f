"""The routes under /api/v1/."""

from django.urls import include, path

from webapp.boards import api as boards
from webapp.boards import figures_api as figures
from webapp.competitions import api as competitions
from webapp.contamination import api as contamination
from webapp.execution import api as workers
from webapp.execution import load_api as load
from webapp.providers import api as providers
from webapp.submissions.api import (
    agents,
    archives,
    browsing,
    entries,
    estimates,
    image_uploads,
    reports,
    runs,
)
from webapp.vetting import api as vetting

app_name = "api"

urlpatterns = [
    path("", include("webapp.api.urls")),
    path("", include("webapp.accounts.api_urls")),
    path("", include("webapp.quotas.api_urls")),
    path("", include("webapp.review.api_urls")),
    path("agents/", agents.AgentList.as_view()),
    path("agents/<int:pk>/", agents.AgentDetail.as_view()),
    path("agents/<int:pk>/remove-image/", agents.RemoveImage.as_view()),
    path("agents/check-settings/", agents.CheckSettings.as_view()),
    path("allowed-hosts/", providers.HostList.as_view()),
    path("archives/", archives.ArchiveUpload.as_view()),
    path("archives/<int:pk>/", archives.ArchiveDetail.as_view()),
    path("competitions/", competitions.CompetitionList.as_view()),
    path("competitions/<slug:pk>/", competitions.CompetitionDetail.as_view()),
    path("competitions/<slug:pk>/data/", competitions.PublicData.as_view()),
    path("competitions/<slug:pk>/data/<str:name>", competitions.PublicFile.as_view()),
    path("competitions/<slug:pk>/field/", figures.FieldCurve.as_view()),
    path("competitions/<slug:pk>/leaderboard/", boards.CompetitionLeaderboard.as_view()),
    path("competitions/<slug:pk>/versions/<int:number>/", competitions.VersionDetail.as_view()),
    path("entries/", entries.EntryList.as_view()),
    path("entries/<int:pk>/", entries.EntryDetail.as_view()),
    path("entries/<int:pk>/cancel/", entries.EntryCancel.as_view()),
    path("entries/<int:pk>/contamination/", contamination.Contamination.as_view()),
    path("entries/<int:pk>/pass-at-k/", boards.PassAtK.as_view()),
    path("entries/<int:pk>/publish/", entries.EntryPublish.as_view()),
    path("entries/<int:pk>/report/", reports.EntryReport.as_view()),
    path("entries/<int:pk>/results/", figures.ResultList.as_view()),
    path("entries/<int:pk>/standings/", figures.StandingList.as_view()),
    path("entries/<int:pk>/timeline/", boards.Timeline.as_view()),
    path("entries/estimate/", estimates.LaunchEstimate.as_view()),
    path("proposals/", vetting.ProposalList.as_view()),
    path("providers/", providers.ProviderList.as_view()),
    path("providers/<slug:pk>/key/", providers.ProviderKeyView.as_view()),
    path("queue/", workers.WaitingList.as_view()),
    path("queue/running/", load.RunningList.as_view()),
    path("reports/", reports.ReportsUpload.as_view()),
    path("runs/", runs.RunList.as_view()),
    path("runs/<int:pk>/", runs.RunDetail.as_view()),
    path("runs/<int:pk>/attempts/", workers.AttemptList.as_view()),
    path("runs/<int:pk>/calls/", browsing.CallList.as_view()),
    path("runs/<int:pk>/cancel/", runs.RunCancel.as_view()),
    path("runs/<int:pk>/files/", runs.RunFiles.as_view()),
    path("runs/<int:pk>/files/content/", browsing.KeptFile.as_view()),
    path("runs/<int:pk>/files/list/", browsing.KeptFileList.as_view()),
    path("runs/<int:pk>/log/", runs.RunLog.as_view()),
    path("runs/<int:pk>/samples/", load.SampleList.as_view()),
    path("runs/<int:pk>/snapshots/", browsing.SnapshotList.as_view()),
    path("runs/<int:pk>/submission/", runs.RunSubmission.as_view()),
    path("runs/<int:pk>/transcript/", runs.RunTranscript.as_view()),
    path("submissions/", runs.SubmissionUpload.as_view()),
    path("suites/", competitions.SuiteList.as_view()),
    path("suites/<slug:pk>/", competitions.SuiteDetail.as_view()),
    path("suites/<slug:pk>/by-category/", figures.ByCategory.as_view()),
    path("suites/<slug:pk>/by-competition/", figures.ByCompetition.as_view()),
    path("suites/<slug:pk>/compare/", boards.Compare.as_view()),
    path("suites/<slug:pk>/leaderboard/", boards.SuiteLeaderboard.as_view()),
    path("tracks/", entries.TrackList.as_view()),
    path("uploads/", image_uploads.UploadList.as_view(), name="uploads"),
    path("uploads/<int:pk>/", image_uploads.UploadDetail.as_view()),
    path("workers/", workers.WorkerList.as_view()),
]
