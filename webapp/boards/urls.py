from django.urls import path
from django.views.generic import TemplateView

from webapp.boards.views import analysis, badge, competition, suite

urlpatterns = [
    path("", suite.home, name="home"),
    path("competitions/<slug:pk>/", competition.competition_board, name="competition"),
    path("entries/<int:pk>/badge.svg", badge.badge, name="badge"),
    path("scoring/", TemplateView.as_view(template_name="boards/scoring.html"), name="scoring"),
    path("suites/<slug:pk>/", suite.suite_board, name="suite"),
    path("suites/<slug:pk>/charts/", analysis.suite_charts, name="suite-charts"),
    path("suites/<slug:pk>/compare/", analysis.compare, name="compare"),
]
