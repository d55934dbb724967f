from django.urls import path

from webapp.boards import views

urlpatterns = [
    path("", views.home, name="home"),
    path("suites/<slug:pk>/", views.suite_board, name="suite"),
    path("competitions/<slug:pk>/", views.competition_board, name="competition"),
]
