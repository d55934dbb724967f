"""What pages that list things read from their address: the search and the page number."""

from typing import Any

from django.core.paginator import Page, Paginator
from django.http import HttpRequest

PAGE_ROWS = 50
MAX_SEARCH_CHARACTERS = 254  # an email address fits


def search_in(request: HttpRequest) -> str:
    return request.GET.get("q", "").replace("\0", "").strip()[:MAX_SEARCH_CHARACTERS]


def page_of(request: HttpRequest, rows: Any, size: int = PAGE_ROWS) -> Page[Any]:
    """The nearest page, if the one that is asked for does not exist."""
    return Paginator(rows, size).get_page(request.GET.get("page"))
