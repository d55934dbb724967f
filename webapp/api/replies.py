"""The replies and headers that routes share, as OpenAPI describes them."""

from typing import Any

from webapp.api.idempotency import HEADER, KEY_PATTERN, REPLAYED
from webapp.api.models import KEY_HOURS

TEXT = {"type": "string"}
ERROR = {
    "type": "object",
    "properties": {
        "detail": {**TEXT, "description": "What is wrong, for people."},
        "code": {**TEXT, "description": "What is wrong, for programs.", "example": "invalid"},
        "errors": {
            "type": "object",
            "additionalProperties": {"type": "array", "items": TEXT},
            "description": "For a refused input, by field.",
            "example": {"name": ["This field is required."]},
        },
    },
    "required": ["detail", "code"],
}
MEANINGS = {
    400: "The request was refused, and nothing was changed.",
    401: "The token is missing, unknown or revoked.",
    403: "You may not do this.",
    404: "There is no such thing or page, or it is not open to you.",
    406: "The Accept header rules out the reply's type.",
    409: f"Another request with this {HEADER} came first. Repeat this one for its reply.",
    411: "The body has no Content-Length.",
    413: "The body is too large.",
    415: "The body's type or charset is not accepted here.",
    422: f"This {HEADER} was used for another request.",
    429: "Too many requests (`throttled`), or a daily limit is used up (`try_later`).",
    503: "The database or the storage is out of reach.",
}
LIFTED_BY_TIME = (409, 429, 503)
TOO_LONG = {
    "description": "The address is over 8 kB. The web server says so itself, and not in JSON.",
    "content": {"text/html": {"schema": TEXT}},
}

RETRY_AFTER = {
    "Retry-After": {"description": "Seconds.", "required": True, "schema": {"type": "integer"}}
}
ETAG = {"ETag": {"description": "For If-None-Match.", "required": True, "schema": TEXT}}
WAS_REPLAYED = {REPLAYED: {"description": "`true` if nothing new was made.", "schema": TEXT}}
NOT_MODIFIED = {"description": "The reply would have the ETag that you named.", "headers": ETAG}
KEY = {
    "in": "header",
    "name": HEADER,
    "schema": {**TEXT, "pattern": KEY_PATTERN},
    "description": f"Such as a UUID. For {KEY_HOURS} hours, a repeat gets the first reply.",
}


def error_reply(status: int) -> dict[str, Any]:
    content = {"application/json": {"schema": {"$ref": "#/components/schemas/Error"}}}
    headers = {"headers": RETRY_AFTER} if status in LIFTED_BY_TIME else {}
    return {"description": MEANINGS[status], "content": content, **headers}
