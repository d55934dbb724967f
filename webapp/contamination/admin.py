"""Operators rename or delete a measured model here. Its figures come only from measuring."""

from django.contrib import admin
from django.http import HttpRequest

from webapp.contamination.models import MeasuredModel


@admin.register(MeasuredModel)
class MeasuredModelAdmin(admin.ModelAdmin[MeasuredModel]):
    list_display = ["name", "source"]
    readonly_fields = ["source"]

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False
