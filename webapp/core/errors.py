"""The one shape of the API's errors: a `detail` for people, and a `code` for programs."""

from typing import Any

CODES = {
    400: "bad_request",
    401: "not_authenticated",
    403: "permission_denied",
    404: "not_found",
    405: "method_not_allowed",
    406: "not_acceptable",
    409: "conflict",
    411: "length_required",
    412: "precondition_failed",
    413: "too_large",
    415: "unsupported_media_type",
    429: "throttled",
    500: "server_error",
    503: "unavailable",
    507: "insufficient_storage",
}


def error_body(status: int, detail: str, code: str = "", **more: Any) -> dict[str, Any]:
    return {"detail": detail, "code": code or CODES.get(status, "error"), **more}
