"""Pagination for the API's lists."""

from typing import Any

from rest_framework import pagination, serializers
from rest_framework.request import Request

from webapp.accounts.middleware import came_over_https

MAX_PAGE_SIZE = 500


class PageNumberPagination(pagination.PageNumberPagination):
    page_size_query_param = "page_size"
    max_page_size = MAX_PAGE_SIZE
    page_query_description = "Which page, from 1."
    page_size_query_description = f"Rows on a page. More than {MAX_PAGE_SIZE} counts as that many."
    invalid_page_message = "There is no such page. Follow `next` until it is null."

    def get_page_size(self, request: Request) -> int | None:
        if not (requested := request.query_params.get(self.page_size_query_param)):
            return self.page_size
        try:
            return min(
                serializers.IntegerField(min_value=1).run_validation(requested), MAX_PAGE_SIZE
            )
        except serializers.ValidationError as error:
            raise serializers.ValidationError({self.page_size_query_param: error.detail}) from None

    def get_next_link(self) -> str | None:
        return with_client_scheme(self.request, super().get_next_link())

    def get_previous_link(self) -> str | None:
        return with_client_scheme(self.request, super().get_previous_link())

    def get_schema_operation_parameters(self, view: Any) -> list[dict[str, Any]]:
        page, size = super().get_schema_operation_parameters(view)
        return [page, {**size, "schema": {"type": "integer", "minimum": 1}}]


def with_client_scheme(request: Request | None, link: str | None) -> str | None:
    """Make the link HTTPS if the client used that. A token must not follow a plain link."""
    if link and request and came_over_https(request):
        return f"https:{link.partition(':')[2]}"
    return link
