"""What pages with a list or a table share: searching, pagination, and exports to a file."""

import csv
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from django.core.paginator import Page, Paginator
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.utils.http import content_disposition_header

PAGE_ROWS = 50
MAX_SEARCH_CHARACTERS = 254  # an email address fits
# Where a spreadsheet would see a formula begin. Some split cells at `;` whatever the quoting.
FORMULA_START = re.compile(r'(^|[;\t\r\n])(?=[\s"]*[=+\-@＝＋－＠])')

Row = Mapping[str, Any]


def get_search_query(request: HttpRequest) -> str:
    return request.GET.get("q", "").replace("\0", "").strip()[:MAX_SEARCH_CHARACTERS]


def paginate(request: HttpRequest, rows: Any, size: int = PAGE_ROWS) -> Page[Any]:
    """Return the requested page or, if that does not exist, the nearest one."""
    return Paginator(rows, size).get_page(request.GET.get("page"))


def export_table(
    request: HttpRequest, name: str, rows: Callable[[], Iterable[Row]]
) -> HttpResponse | None:
    """Answer `?format=csv` or `?format=json`. Return None if the page itself is wanted."""
    match request.GET.get("format"):
        case "csv":
            return _csv_download(list(rows()), name)
        case "json":
            return json_download({"results": list(rows())}, name)
    return None


def json_download(content: Mapping[str, Any], name: str) -> HttpResponse:
    headers = _attachment_headers(f"{name}.json")
    return JsonResponse(dict(content), json_dumps_params={"indent": 2}, headers=headers)


def _csv_download(rows: list[Row], name: str) -> HttpResponse:
    headers = _attachment_headers(f"{name}.csv")
    response = HttpResponse(content_type="text/csv; charset=utf-8", headers=headers)
    if rows:
        writer = csv.writer(response)
        writer.writerow(map(_escape_formula, rows[0]))
        writer.writerows(map(_escape_formula, row.values()) for row in rows)
    return response


def _escape_formula(value: Any) -> Any:
    return FORMULA_START.sub(r"\1'", value) if isinstance(value, str) else value


def _attachment_headers(filename: str) -> dict[str, str]:
    return {"Content-Disposition": content_disposition_header(True, filename) or ""}
