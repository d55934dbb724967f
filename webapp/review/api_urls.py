from django.urls import path

from webapp.review import api

urlpatterns = [
    path("entries/<int:pk>/history/", api.History.as_view()),
    path("entries/<int:pk>/replies/", api.Reply.as_view()),
    path("flags/", api.FlagList.as_view()),
    path("flags/decisions/", api.DecideFlags.as_view()),
    path("moderation/", api.Moderation.as_view()),
    path("runs/<int:pk>/checks/", api.CheckList.as_view()),
]
