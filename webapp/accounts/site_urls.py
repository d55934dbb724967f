from django.urls import path

from webapp.accounts import staff_views, team_views

urlpatterns = [
    path("staff/people/", staff_views.people_list, name="people"),
    path("staff/people/<int:pk>/", staff_views.person, name="person"),
    path("teams/", team_views.my_teams, name="teams"),
    path("teams/<int:pk>/", team_views.team, name="team"),
    path("teams/<int:pk>/invite/", team_views.invite, name="team-invite"),
    path("teams/<int:pk>/members/<int:user_id>/", team_views.member, name="team-member"),
    path("teams/<int:pk>/membership/", team_views.own_membership, name="own-membership"),
]
