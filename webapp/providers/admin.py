from django.contrib import admin

from webapp.providers.models import AllowedHost, OfferedModel, Provider


class OfferedModels(admin.TabularInline[OfferedModel, Provider]):
    model = OfferedModel
    extra = 2


@admin.register(Provider)
class ProviderAdmin(admin.ModelAdmin[Provider]):
    list_display = ["title", "api", "base_url", "needs_key"]
    inlines = [OfferedModels]

    def get_readonly_fields(self, request: object, obj: Provider | None = None) -> list[str]:
        """Owners gave their keys for this address, and no other."""
        if obj and obj.keys.exists():
            return ["id", "api", "base_url"]
        return ["id"] if obj else []


admin.site.register(AllowedHost)
