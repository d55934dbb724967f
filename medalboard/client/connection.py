"""Requests to one site, tried again for as long as that may help."""

import math
import random
import shlex
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from http import HTTPStatus
from time import sleep
from typing import Any, NoReturn, TypeVar
from urllib.parse import urljoin, urlsplit

import requests

from medalboard.client.addresses import API_PATH, DEFAULT_PORTS, is_loopback, lies_within
from medalboard.client.failures import Failure, broken_connection, never_connected, refusal_in
from medalboard.client.logins import Login
from medalboard.terminal import note, suggest

Json = dict[str, Any]
T = TypeVar("T")

CONNECT_SECONDS = 30  # for each block of a body, too
SILENCE_SECONDS = 300
FIRST_CONTACT_PATIENCE_S = 4  # a mistyped address should not take minutes to show
PATIENCE_S = 300
FIRST_PAUSE_S = 0.5
LONGEST_PAUSE_S = 15
MAX_REDIRECTS = 5
PAGE_SIZE = 500


class _Reply(dict[str, Any]):
    def __missing__(self, field: str) -> NoReturn:
        raise Failure(
            f"The site's reply has no `{field}`. It may be older than this client, or no "
            "Medalboard site."
        )


class Connection:
    def __init__(
        self, login: Login, *, patience_s: float | None = None, is_named: bool = False
    ) -> None:
        """`is_named` if --site chose it."""
        self.site = login.site
        self._login = login
        self._patience_s = patience_s
        self._is_named = is_named
        self._has_connected = False
        self._is_watching = False
        self._session = requests.Session()
        self._session.headers.update({"Accept": "application/json", "User-Agent": "medalboard"})
        self._session.auth = self._authorize  # which also keeps requests from reading ~/.netrc
        if login.token and self.site.startswith("http:") and not is_loopback(self.site):
            note(f"Warning: {self.site} is plain HTTP, so others on the way can read your token.")

    def get(self, path: str, **query: object) -> Json:
        return self.persist(lambda: self.once("GET", path, params=query))

    def find(self, path: str) -> Json | None:
        try:
            return self.get(path)
        except Failure as failure:
            if failure.status == HTTPStatus.NOT_FOUND and failure.body:
                return None
            raise

    def each(self, path: str, **query: object) -> Iterator[Json]:
        """A list's rows. Of a `next` link only the query is used, wherever it may point."""
        page = self.get(path, **{"page_size": PAGE_SIZE, **query})
        yield from page["results"]
        while page.get("next"):
            page = self.get(f"{path}?{urlsplit(page['next']).query}")
            yield from page["results"]

    def post(self, path: str, *, headers: Mapping[str, str] | None = None, **body: Any) -> Json:
        """Every try has the same key, so the site carries it out once."""
        keyed = {"Idempotency-Key": str(uuid.uuid4()), **(headers or {})}
        return self.persist(lambda: self.once("POST", path, headers=keyed, **body))

    def delete(self, path: str) -> None:
        try:
            self.persist(lambda: self.once("DELETE", path))
        except Failure as failure:
            if failure.status != HTTPStatus.NOT_FOUND:  # as after a try whose reply was lost
                raise

    def once(self, method: str, path: str, **options: Any) -> Json:
        with self._exchange(method, self._url(path), **options) as response:
            if response.is_redirect:
                target = urljoin(response.url, response.headers["Location"])
                target = target.partition(f"{API_PATH}/")[0].partition("?")[0]
                raise Failure(f"{self.site} redirects to {target}. If that is right, log in there.")
            if response.status_code == HTTPStatus.NO_CONTENT:
                return {}
            try:
                reply = response.json(object_hook=_Reply)
            except (RecursionError, ValueError):
                reply = None
        if not isinstance(reply, dict):
            raise Failure(f"{self.site} does not answer as a Medalboard site does.")
        return reply

    @contextmanager
    def fetch(self, path: str) -> Iterator[requests.Response]:
        """One try at a file. The site may send us on to its store, which gets no token."""
        url = self._url(path)
        for _ in range(MAX_REDIRECTS + 1):
            with self._exchange("GET", url, stream=True, headers={"Accept": "*/*"}) as response:
                if not response.is_redirect:
                    yield response
                    return
                url = urljoin(url, response.headers["Location"])
            if urlsplit(url).scheme not in DEFAULT_PORTS:
                break
        raise Failure(f"{self.site} redirects to no file.")

    def persist(self, attempt: Callable[[], T]) -> T:
        waited, pause, last_said = 0.0, FIRST_PAUSE_S, ""
        while True:
            try:
                return attempt()
            except Failure as failure:
                # A site whose database restarts may answer 500, and a watch only reads.
                crashed = self._is_watching and failure.status == HTTPStatus.INTERNAL_SERVER_ERROR
                wait = max(failure.retry_after_s, pause * random.uniform(1, 1.25))
                if not (failure.may_pass or crashed) or waited + wait > self._patience():
                    raise
                if str(failure) != last_said:
                    note(f"{failure} Trying again.")
                last_said = str(failure)
            sleep(wait)
            waited, pause = waited + wait, min(2 * pause, LONGEST_PAUSE_S)

    def watch_from_now_on(self) -> None:
        self._is_watching = True

    def suggest(self, *commands: str) -> None:
        """On another site, the same ids would be other agents and runs."""
        option = f" --site {shlex.quote(self.site)}" * self._is_named
        suggest(*(command + option for command in commands))

    def _patience(self) -> float:
        if self._patience_s is not None:
            return self._patience_s
        if not self._has_connected:
            return FIRST_CONTACT_PATIENCE_S
        return math.inf if self._is_watching else PATIENCE_S

    def _url(self, path: str) -> str:
        return f"{self.site}{API_PATH}/{path}"

    def _authorize(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        if self._login.token and lies_within(request.url or "", self.site):
            request.headers["Authorization"] = f"Bearer {self._login.token}"
        return request

    @contextmanager
    def _exchange(self, method: str, url: str, **options: Any) -> Iterator[requests.Response]:
        if self._login.ca_file and lies_within(url, self.site):
            options["verify"] = self._login.ca_file
        if is_loopback(url):  # a proxy would be handed the token, and reach its own loopback
            options["proxies"] = {"no_proxy": urlsplit(url).hostname}
        timeout = (CONNECT_SECONDS, SILENCE_SECONDS)
        try:
            with self._session.request(
                method, url, allow_redirects=False, timeout=timeout, **options
            ) as response:
                self._has_connected = True
                if not response.ok:
                    raise refusal_in(response, self.site)
                yield response
        except requests.RequestException as error:
            self._has_connected |= not never_connected(error)
            raise broken_connection(error, self.site) from None
