"""Lists come in pages."""

from typing import Any

from rest_framework import pagination, serializers
from rest_framework.request import Request

from webapp.accounts.middleware import came_over_https

MAX_PAGE_SIZE = 500


class Pages(pagination.PageNumberPagination):
    page_size_query_param = "page_size"
    max_page_size = MAX_PAGE_SIZE
    page_query_description = "Which page, from 1."
    page_size_query_description = f"Rows on a page. More than {MAX_PAGE_SIZE} counts as that many."
    invalid_page_message = "There is no such page. Follow `next` until it is null."

    def get_page_size(self, request: Request) -> int | None:
        if not (asked := request.query_params.get(self.page_size_query_param)):
            return self.page_size
        try:
            return min(serializers.IntegerField(min_value=1).run_validation(asked), MAX_PAGE_SIZE)
        except serializers.ValidationError as error:
            raise serializers.ValidationError({self.page_size_query_param: error.detail}) from None

    def get_next_link(self) -> str | None:
        return as_the_client_asks(self.request, super().get_next_link())

    def get_previous_link(self) -> str | None:
        return as_the_client_asks(self.request, super().get_previous_link())

    def get_schema_operation_parameters(self, view: Any) -> list[dict[str, Any]]:
        page, size = super().get_schema_operation_parameters(view)
        return [page, {**size, "schema": {"type": "integer", "minimum": 1}}]


def as_the_client_asks(request: Request | None, link: str | None) -> str | None:
    """A proxy speaks plain HTTP to us, and a token must not follow such a link."""
    if link and request and came_over_https(request):
        return f"https:{link.partition(':')[2]}"
    return link
