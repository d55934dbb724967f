from django.urls import path

from webapp.contamination import views

urlpatterns = [
    path("entries/<int:pk>/contamination/", views.contamination, name="contamination"),
]
