from django.urls import path

from webapp.mirror import views

urlpatterns = [path("mirror/", views.mirror_page, name="mirror")]
