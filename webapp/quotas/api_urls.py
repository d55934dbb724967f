from django.urls import path

from webapp.quotas import api

urlpatterns = [
    path("format-checks/", api.FormatCheckUpload.as_view()),
    path("format-checks/<int:pk>/", api.FormatCheckDetail.as_view()),
    path("grants/", api.GrantList.as_view()),
    path("quotas/", api.Quotas.as_view()),
]
