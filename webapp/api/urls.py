from django.urls import path

from webapp.api import views

urlpatterns = [
    path("", views.Index.as_view()),
    path("docs/", views.docs, name="docs"),
    path("schema/", views.Schema.as_view(), name="schema"),
]
