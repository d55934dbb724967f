from django.urls import path

from webapp.accounts import views

urlpatterns = [
    path("staff/people/", views.people_list, name="people"),
    path("staff/people/<int:pk>/", views.person, name="person"),
    path("teams/", views.my_teams, name="teams"),
    path("teams/<int:pk>/", views.team, name="team"),
    path("teams/<int:pk>/invite/", views.invite, name="team-invite"),
    path("teams/<int:pk>/members/<int:user_id>/", views.member, name="team-member"),
    path("teams/<int:pk>/membership/", views.own_membership, name="own-membership"),
]
