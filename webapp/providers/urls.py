from django.urls import path

from webapp.providers import views

urlpatterns = [
    path("", views.keys_page, name="model-keys"),
    path("<slug:pk>/", views.change_key, name="change-model-key"),
]
