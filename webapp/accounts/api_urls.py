from django.urls import path

from webapp.accounts import api, team_api, token_api

urlpatterns = [
    path("invitations/", team_api.InvitationList.as_view()),
    path("me/", api.Me.as_view()),
    path("teams/", api.TeamList.as_view()),
    path("teams/<int:pk>/", team_api.TeamDetail.as_view()),
    path("teams/<int:pk>/accept/", team_api.Accept.as_view()),
    path("teams/<int:pk>/decline/", team_api.Decline.as_view()),
    path("teams/<int:pk>/invite/", team_api.Invite.as_view()),
    path("teams/<int:pk>/leave/", team_api.Leave.as_view()),
    path("teams/<int:pk>/make-admin/", team_api.MakeAdmin.as_view()),
    path("teams/<int:pk>/remove/", team_api.Remove.as_view()),
    path("teams/<int:pk>/withdraw/", team_api.Withdraw.as_view()),
    path("tokens/", token_api.TokenList.as_view()),
    path("tokens/<int:pk>/", token_api.TokenDetail.as_view()),
]
