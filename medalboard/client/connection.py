"""Requests to one site's API, their errors, and retries of those that are transient."""

import math
import random
import shlex
import ssl
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from http import HTTPStatus
from time import sleep
from typing import Any, NoReturn, TypeVar
from urllib.parse import urljoin, urlsplit

import requests
from urllib3.exceptions import ConnectTimeoutError

from medalboard.client.logins import API_PATH, DEFAULT_PORTS, Login, is_loopback, is_site_url
from medalboard.errors import Refused
from medalboard.terminal import print_stderr, suggest

MAX_THROTTLED_SECONDS = 120  # a longer wait is reported at once, not retried
TRANSIENT_STATUSES = {
    HTTPStatus.CONFLICT,  # the same request is still being carried out
    HTTPStatus.BAD_GATEWAY,
    HTTPStatus.SERVICE_UNAVAILABLE,
    HTTPStatus.GATEWAY_TIMEOUT,
}
CONNECT_SECONDS = 30  # for each block of a body, too
READ_SECONDS = 300
FIRST_CONTACT_RETRY_SECONDS = 4  # a mistyped address should not take minutes to show
RETRY_SECONDS = 300
FIRST_PAUSE_SECONDS = 0.5
MAX_PAUSE_SECONDS = 15
MAX_REDIRECTS = 5
PAGE_SIZE = 500

Json = dict[str, Any]
T = TypeVar("T")


class RequestFailed(Refused):
    """`status` is None if no reply came. `body` is the site's error, if it sent one."""

    def __init__(
        self,
        message: str,
        *,
        status: int | None = None,
        body: dict[str, Any] | None = None,
        is_transient: bool = False,
        retry_after_s: float = 0,
    ) -> None:
        super().__init__(message)
        self.status = status
        self.body = body or {}
        self.is_transient = is_transient
        self.retry_after_s = retry_after_s

    def has_field_error(self, field: str) -> bool:
        return field in self.body.get("errors", {})


def _response_error(response: requests.Response, site: str) -> RequestFailed:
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
        is_transient = wait <= MAX_THROTTLED_SECONDS and body.get("code") != "try_later"
    else:
        is_transient = status in TRANSIENT_STATUSES and "offset" not in body
    return RequestFailed(
        message, status=status, body=body, is_transient=is_transient, retry_after_s=wait
    )


def _connection_error(error: requests.RequestException, site: str) -> RequestFailed:
    cause = _causes(error)[-1]
    if isinstance(cause, ssl.SSLCertVerificationError):
        return RequestFailed(
            f"The certificate of {site} is not trusted ({cause.verify_message}). If it comes "
            "from a private authority, give that one's certificate with --ca-file."
        )
    if isinstance(cause, ssl.SSLError) and cause.reason == "WRONG_VERSION_NUMBER":
        return RequestFailed(f"{site} does not speak HTTPS. Does its address begin with http://?")
    why = getattr(cause, "strerror", None) or "the connection was cut"
    if isinstance(cause, TimeoutError):
        why = "it timed out"
    what = "cannot be reached" if _never_connected(error) else "stopped answering"
    return RequestFailed(f"{site} {what} ({why}).", is_transient=True)


def _never_connected(error: BaseException) -> bool:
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


class _Reply(dict[str, Any]):
    def __missing__(self, field: str) -> NoReturn:
        raise RequestFailed(
            f"The site's reply has no `{field}`. It may be older than this client, or no "
            "Medalboard site."
        )


class Connection:
    def __init__(
        self, login: Login, *, retry_for_s: float | None = None, is_named: bool = False
    ) -> None:
        """`is_named` says that --site chose the site, so suggested commands must repeat it."""
        self.site = login.site
        self._login = login
        self._retry_for_s = retry_for_s
        self._is_named = is_named
        self._has_connected = False
        self._is_watching = False
        self._session = requests.Session()
        self._session.headers.update({"Accept": "application/json", "User-Agent": "medalboard"})
        self._session.auth = self._authorize  # which also keeps requests from reading ~/.netrc
        if login.token and self.site.startswith("http:") and not is_loopback(self.site):
            print_stderr(
                f"Warning: {self.site} is plain HTTP, so others on the way can read your token."
            )

    def get(self, path: str, **query: object) -> Json:
        return self.retry(lambda: self.request("GET", path, params=query))

    def find(self, path: str) -> Json | None:
        try:
            return self.get(path)
        except RequestFailed as failure:
            if failure.status == HTTPStatus.NOT_FOUND and failure.body:
                return None
            raise

    def paginate(self, path: str, **query: object) -> Iterator[Json]:
        """Yield a list's rows. Only a `next` link's query is used, as it may point anywhere."""
        page = self.get(path, **{"page_size": PAGE_SIZE, **query})
        yield from page["results"]
        while page.get("next"):
            page = self.get(f"{path}?{urlsplit(page['next']).query}")
            yield from page["results"]

    def post(self, path: str, *, headers: Mapping[str, str] | None = None, **body: Any) -> Json:
        """Send every retry with the same idempotency key, so that the site acts only once."""
        keyed = {"Idempotency-Key": str(uuid.uuid4()), **(headers or {})}
        return self.retry(lambda: self.request("POST", path, headers=keyed, **body))

    def delete(self, path: str) -> None:
        try:
            self.retry(lambda: self.request("DELETE", path))
        except RequestFailed as failure:
            if failure.status != HTTPStatus.NOT_FOUND:  # as after a try whose reply was lost
                raise

    def request(self, method: str, path: str, **options: Any) -> Json:
        """Send one request, without retries."""
        with self._send(method, self._url(path), **options) as response:
            if response.is_redirect:
                target = urljoin(response.url, response.headers["Location"])
                target = target.partition(f"{API_PATH}/")[0].partition("?")[0]
                raise RequestFailed(
                    f"{self.site} redirects to {target}. If that is right, log in there."
                )
            if response.status_code == HTTPStatus.NO_CONTENT:
                return {}
            try:
                reply = response.json(object_hook=_Reply)
            except (RecursionError, ValueError):
                reply = None
        if not isinstance(reply, dict):
            raise RequestFailed(f"{self.site} does not answer as a Medalboard site does.")
        return reply

    @contextmanager
    def stream(self, path: str) -> Iterator[requests.Response]:
        """Open a download, without retries. A redirect to the site's bucket gets no token."""
        url = self._url(path)
        for _ in range(MAX_REDIRECTS + 1):
            with self._send("GET", url, stream=True, headers={"Accept": "*/*"}) as response:
                if not response.is_redirect:
                    yield response
                    return
                url = urljoin(url, response.headers["Location"])
            if urlsplit(url).scheme not in DEFAULT_PORTS:
                break
        raise RequestFailed(f"{self.site} redirects to no file.")

    def retry(self, attempt: Callable[[], T]) -> T:
        waited, pause, last_message = 0.0, FIRST_PAUSE_SECONDS, ""
        while True:
            try:
                return attempt()
            except RequestFailed as failure:
                # A site whose database restarts may answer 500, and a watch only reads.
                crashed = self._is_watching and failure.status == HTTPStatus.INTERNAL_SERVER_ERROR
                wait = max(failure.retry_after_s, pause * random.uniform(1, 1.25))
                if not (failure.is_transient or crashed) or waited + wait > self._retry_limit_s():
                    raise
                if str(failure) != last_message:
                    print_stderr(f"{failure} Trying again.")
                last_message = str(failure)
            sleep(wait)
            waited, pause = waited + wait, min(2 * pause, MAX_PAUSE_SECONDS)

    def start_watching(self) -> None:
        self._is_watching = True

    def suggest(self, *commands: str) -> None:
        """Suggest commands for this site. On another, the same ids mean other agents and runs."""
        option = f" --site {shlex.quote(self.site)}" * self._is_named
        suggest(*(command + option for command in commands))

    def _retry_limit_s(self) -> float:
        if self._retry_for_s is not None:
            return self._retry_for_s
        if not self._has_connected:
            return FIRST_CONTACT_RETRY_SECONDS
        return math.inf if self._is_watching else RETRY_SECONDS

    def _url(self, path: str) -> str:
        return f"{self.site}{API_PATH}/{path}"

    def _authorize(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        if self._login.token and is_site_url(request.url or "", self.site):
            request.headers["Authorization"] = f"Bearer {self._login.token}"
        return request

    @contextmanager
    def _send(self, method: str, url: str, **options: Any) -> Iterator[requests.Response]:
        if self._login.ca_file and is_site_url(url, self.site):
            options["verify"] = self._login.ca_file
        if is_loopback(url):  # a proxy would be handed the token, and reach its own loopback
            options["proxies"] = {"no_proxy": urlsplit(url).hostname}
        timeout = (CONNECT_SECONDS, READ_SECONDS)
        try:
            with self._session.request(
                method, url, allow_redirects=False, timeout=timeout, **options
            ) as response:
                self._has_connected = True
                if not response.ok:
                    raise _response_error(response, self.site)
                yield response
        except requests.RequestException as error:
            self._has_connected |= not _never_connected(error)
            raise _connection_error(error, self.site) from None
