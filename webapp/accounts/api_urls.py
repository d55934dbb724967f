from django.urls import path

from webapp.accounts import api

urlpatterns = [
    path("me/", api.Me.as_view()),
    path("teams/", api.TeamList.as_view()),
]
