from django.urls import path

from webapp.accounts import api

urlpatterns = [
    path("invitations/", api.InvitationList.as_view()),
    path("me/", api.Me.as_view()),
    path("teams/", api.TeamList.as_view()),
    path("teams/<int:pk>/", api.TeamDetail.as_view()),
    path("teams/<int:pk>/accept/", api.Accept.as_view()),
    path("teams/<int:pk>/decline/", api.Decline.as_view()),
    path("teams/<int:pk>/invite/", api.Invite.as_view()),
    path("teams/<int:pk>/leave/", api.Leave.as_view()),
    path("teams/<int:pk>/make-admin/", api.MakeAdmin.as_view()),
    path("teams/<int:pk>/remove/", api.Remove.as_view()),
    path("teams/<int:pk>/withdraw/", api.Withdraw.as_view()),
    path("tokens/", api.TokenList.as_view()),
    path("tokens/<int:pk>/", api.TokenDetail.as_view()),
]
