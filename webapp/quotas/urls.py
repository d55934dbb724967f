from django.urls import path

from webapp.quotas.views import account, format_checks, staff

urlpatterns = [
    path("account/quotas/", account.quotas_page, name="quotas"),
    path("check/", format_checks.check_format, name="check-format"),
    path("check/<int:pk>/", format_checks.format_check_page, name="format-check"),
    path("staff/grants/", staff.grants_page, name="grants"),
]
