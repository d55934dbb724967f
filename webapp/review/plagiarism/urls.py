from django.urls import path

from webapp.review.plagiarism import views

urlpatterns = [
    path("staff/references/", views.overview, name="references"),
    path("staff/references/<slug:pk>/", views.reference_list, name="reference-list"),
    path("staff/boilerplate/", views.reference_list, name="reference-boilerplate"),
    path("staff/flags/<int:pk>/side-by-side/", views.side_by_side, name="side-by-side"),
]
