from django.urls import path

from webapp.execution import views

urlpatterns = [
    path("queue/", views.queue_page, name="queue"),
    path("runs/<int:pk>/load/", views.run_load, name="run-load"),
]
