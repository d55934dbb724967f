from django.contrib import admin

from webapp.providers.models import ADDRESS_FIELDS, AllowedHost, OfferedModel, Provider


class OfferedModelInline(admin.TabularInline[OfferedModel, Provider]):
    model = OfferedModel
    extra = 2


@admin.register(Provider)
class ProviderAdmin(admin.ModelAdmin[Provider]):
    list_display = ["title", "api", "base_url", "needs_key"]
    inlines = [OfferedModelInline]

    def get_readonly_fields(self, request: object, obj: Provider | None = None) -> list[str]:
        """Fix the address once there are keys, since owners gave them for that one only."""
        if obj and obj.keys.exists():
            return ["id", *ADDRESS_FIELDS]
        return ["id"] if obj else []


admin.site.register(AllowedHost)
