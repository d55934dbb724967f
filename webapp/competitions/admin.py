from django.contrib import admin
from django.http import HttpRequest

from webapp.competitions.models import Competition


@admin.register(Competition)
class CompetitionAdmin(admin.ModelAdmin[Competition]):
    list_display = ["id", "title", "is_downloadable"]
    list_editable = ["is_downloadable"]
    search_fields = ["id", "title"]
    fields = ["title", "is_downloadable"]
    readonly_fields = ["title"]

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Competition | None = None) -> bool:
        return False
