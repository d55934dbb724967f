"""A page's table as a file, asked for with `?format=csv` or `?format=json`."""

import csv
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.utils.http import content_disposition_header

Row = Mapping[str, Any]
# Where a spreadsheet would see a formula begin. Some split cells at `;` whatever the quoting.
FORMULA_START = re.compile(r'(^|[;\t\r\n])(?=[\s"]*[=+\-@＝＋－＠])')


def export(
    request: HttpRequest, name: str, rows: Callable[[], Iterable[Row]]
) -> HttpResponse | None:
    """None when the request is for the page itself."""
    match request.GET.get("format"):
        case "csv":
            return _csv_download(list(rows()), name)
        case "json":
            return json_download({"results": list(rows())}, name)
    return None


def json_download(content: Mapping[str, Any], name: str) -> HttpResponse:
    headers = _attachment(f"{name}.json")
    return JsonResponse(dict(content), json_dumps_params={"indent": 2}, headers=headers)


def _csv_download(rows: list[Row], name: str) -> HttpResponse:
    headers = _attachment(f"{name}.csv")
    response = HttpResponse(content_type="text/csv; charset=utf-8", headers=headers)
    if rows:
        writer = csv.writer(response)
        writer.writerow(map(_inert, rows[0]))
        writer.writerows(map(_inert, row.values()) for row in rows)
    return response


def _inert(value: Any) -> Any:
    return FORMULA_START.sub(r"\1'", value) if isinstance(value, str) else value


def _attachment(filename: str) -> dict[str, str]:
    return {"Content-Disposition": content_disposition_header(True, filename) or ""}
