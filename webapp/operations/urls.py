from django.urls import path

from webapp.operations import views
from webapp.operations.configuration import views as setup

urlpatterns = [
    path("metrics", views.metrics, name="metrics"),
    path("readyz", views.readyz, name="readyz"),
    path("staff/setup/", setup.overview, name="setup"),
    path("staff/setup.yaml", setup.export, name="export-setup"),
    path("staff/setup/<slug:section>/", setup.edit_row, name="setup-row"),
    path("staff/setup/<slug:section>/<slug:pk>/", setup.edit_row, name="setup-row"),
]
