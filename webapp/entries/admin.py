from django.contrib import admin
from django.http import HttpRequest

from webapp.entries.models import Track


@admin.register(Track)
class TrackAdmin(admin.ModelAdmin[Track]):
    list_display = ["id", "title", "cpus", "memory_mb", "disk_mb", "time_limit_s"]

    def get_readonly_fields(self, request: HttpRequest, obj: Track | None = None) -> list[str]:
        """Once an entry has used a track, its limits are part of that entry's record."""
        if obj and obj.entries.exists():
            return [field.name for field in Track._meta.fields if field.name != "title"]
        return ["id"] if obj else []
