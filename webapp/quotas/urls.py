from django.urls import path

from webapp.quotas import views

urlpatterns = [
    path("account/quotas/", views.quotas_page, name="quotas"),
    path("check/", views.check_format, name="check-format"),
    path("check/<int:pk>/", views.format_check_page, name="format-check"),
    path("staff/grants/", views.grants_page, name="grants"),
]
