from django.urls import path

from webapp.competitions import views

urlpatterns = [
    path("competitions/", views.competition_list, name="competitions"),
    path("competitions/<slug:pk>/data.tar", views.public_data, name="public-data"),
    path("competitions/<slug:pk>/data/<str:name>", views.public_file, name="public-file"),
]
