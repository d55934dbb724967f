from django.urls import path

from webapp.review.plagiarism.views import flags, references

urlpatterns = [
    path("staff/references/", references.overview, name="references"),
    path("staff/references/<slug:pk>/", references.reference_list, name="reference-list"),
    path("staff/boilerplate/", references.reference_list, name="reference-boilerplate"),
    path("staff/flags/<int:pk>/side-by-side/", flags.side_by_side, name="side-by-side"),
]
