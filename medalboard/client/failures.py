"""Why a request came to nothing, and whether another try may help."""

import ssl
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from http import HTTPStatus
from typing import Any

import requests
from urllib3.exceptions import ConnectTimeoutError

from medalboard.errors import Refused

MAX_THROTTLED_SECONDS = 120  # the user should hear of a longer wait at once
PASSING = {
    HTTPStatus.CONFLICT,  # the same request is still being carried out
    HTTPStatus.BAD_GATEWAY,
    HTTPStatus.SERVICE_UNAVAILABLE,
    HTTPStatus.GATEWAY_TIMEOUT,
}


class Failure(Refused):
    """`status` is None if no reply came. `body` is the site's error, if it sent one."""

    def __init__(
        self,
        message: str,
        *,
        status: int | None = None,
        body: dict[str, Any] | None = None,
        may_pass: bool = False,
        retry_after_s: float = 0,
    ) -> None:
        super().__init__(message)
        self.status = status
        self.body = body or {}
        self.may_pass = may_pass
        self.retry_after_s = retry_after_s

    def concerns(self, field: str) -> bool:
        return field in self.body.get("errors", {})


def refusal_in(response: requests.Response, site: str) -> Failure:
    status, wait = response.status_code, _retry_after(response)
    try:
        body = response.json()
        message = str(body["detail"])
    except (KeyError, RecursionError, TypeError, ValueError):  # as from a proxy
        body, message = {}, f"{site} answered {status} {response.reason}."
        if status == HTTPStatus.NOT_FOUND:
            message += " Is that a Medalboard site's address?"
    if status == HTTPStatus.UNAUTHORIZED:
        message += f" Make a token at {site}/account/, and run `medalboard login {site}`."
    if status == HTTPStatus.TOO_MANY_REQUESTS:
        may_pass = wait <= MAX_THROTTLED_SECONDS and body.get("code") != "try_later"
    else:
        may_pass = status in PASSING and "offset" not in body
    return Failure(message, status=status, body=body, may_pass=may_pass, retry_after_s=wait)


def broken_connection(error: requests.RequestException, site: str) -> Failure:
    cause = _causes(error)[-1]
    if isinstance(cause, ssl.SSLCertVerificationError):
        return Failure(
            f"The certificate of {site} is not trusted ({cause.verify_message}). If it comes "
            "from a private authority, give that one's certificate with --ca-file."
        )
    if isinstance(cause, ssl.SSLError) and cause.reason == "WRONG_VERSION_NUMBER":
        return Failure(f"{site} does not speak HTTPS. Does its address begin with http://?")
    why = getattr(cause, "strerror", None) or "the connection was cut"
    if isinstance(cause, TimeoutError):
        why = "it timed out"
    what = "cannot be reached" if never_connected(error) else "stopped answering"
    return Failure(f"{site} {what} ({why}).", may_pass=True)


def never_connected(error: BaseException) -> bool:
    return any(isinstance(cause, ConnectTimeoutError) for cause in _causes(error))


def _causes(error: BaseException) -> list[BaseException]:
    found = [error]
    while (cause := found[-1].__cause__ or found[-1].__context__) and cause not in found:
        found.append(cause)
    return found


def _retry_after(response: requests.Response) -> float:
    text = response.headers.get("Retry-After", "0")
    try:
        if text.isdecimal():
            return float(text)
        return max((parsedate_to_datetime(text) - datetime.now(UTC)).total_seconds(), 0)
    except (TypeError, ValueError):
        return 0
