from django.contrib import admin
from django.urls import include, path

from webapp.core import views

admin.autodiscover()
admin.site.site_header = admin.site.site_title = "Medalboard admin"

urlpatterns = [
    path("", include("webapp.boards.urls")),
    path("", include("webapp.competitions.urls")),
    path("", include("webapp.submissions.urls")),
    path("", include("webapp.execution.urls")),
    path("", include("webapp.vetting.urls")),
    path("", include("webapp.contamination.urls")),
    path("", include("webapp.quotas.urls")),
    path("", include("webapp.mirror.urls")),
    path("", include("webapp.review.urls")),
    path("", include("webapp.review.plagiarism.urls")),
    path("", include("webapp.accounts.site_urls")),
    path("", include("webapp.operations.urls")),
    path("account/keys/", include("webapp.providers.urls")),
    path("account/", include("webapp.accounts.urls")),
    path("admin/", admin.site.urls),
    path("api/v1/", include("webapp.api_urls")),
    path("healthz", views.healthz, name="healthz"),
]

handler400 = views.bad_request
handler404 = views.not_found
handler500 = views.server_error
