"""Kaggle's own client, with the timeouts, retries and messages that it lacks."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from time import sleep
from typing import Any, TypeVar

import requests
from requests.adapters import HTTPAdapter

from benchmark.kaggle.credentials import TOKENS_PAGE, Credentials, require_credentials
from benchmark.kaggle.errors import DataWithheld, KaggleError
from benchmark.kaggle.slugs import competition_url

TIMEOUT_S = 60.0  # to connect, and between two bytes
RETRY_WAITS_S: tuple[float, ...] = (1, 4, 15)
MAX_WAIT_S = 120
NOT_KAGGLE = "The answer was not one of Kaggle's API. Is a proxy or a sign-in page in the way?"

T = TypeVar("T")


class NotAccessible(KaggleError):
    """A 403 or 404, whose meaning depends on what was asked."""

    def __init__(self, status: int, detail: str) -> None:
        super().__init__(f"Kaggle refused the request ({status}).{detail}")
        self.status, self.detail = status, detail


class TransientError(KaggleError):
    """A fault that may be gone at the next try."""

    def __init__(self, message: str, wait_s: int | None = None) -> None:
        super().__init__(message)
        self.wait_s = wait_s


class KaggleApi:
    def __init__(self, credentials: Credentials, stack: ExitStack) -> None:
        from kagglesdk import KaggleCredentials
        from kagglesdk.competitions.types import competition_api_service

        self._credentials, self._stack = credentials, stack
        self._secrets = [credentials.secret]
        self._types = competition_api_service
        if credentials.kind == "key":
            client = self._make_client(username=credentials.username, password=credentials.secret)
        else:
            if credentials.kind == "login":
                login = KaggleCredentials(self._make_client(), refresh_token=credentials.secret)
                self._secrets.append(self._request(login.generate_access_token).token)
            client = self._make_client(api_token=self._secrets[-1])
        self._service = client.competitions.competition_api_client
        self._kernels = client.kernels.kernels_api_client

    def competition(self, slug: str) -> Any:
        request = self._types.ApiGetCompetitionRequest()
        request.competition_name = slug
        try:
            return self._request(lambda: self._service.get_competition(request))
        except NotAccessible:  # Kaggle does not tell an unknown competition from a hidden one
            raise DataWithheld(
                f"Kaggle has no competition `{slug}` that this account can see. "
                f"Check that {competition_url(slug)} opens."
            ) from None

    def leaderboard_page(self, slug: str, *, size: int, token: str, public: bool = False) -> Any:
        request = self._types.ApiGetLeaderboardRequest()
        request.competition_name = slug
        request.page_size = size
        request.page_token = token or None
        request.override_public = public or None
        return self._request(lambda: self._service.get_leaderboard(request))

    def most_voted_notebooks(self, slug: str, *, count: int) -> list[Any]:
        from kagglesdk.kernels.types import kernels_api_service, kernels_enums

        request = kernels_api_service.ApiListKernelsRequest()
        request.competition = slug
        request.group = kernels_enums.KernelsListViewType.EVERYONE
        request.sort_by = kernels_enums.KernelsListSortType.VOTE_COUNT
        request.language = request.kernel_type = request.output_type = "all"
        request.page, request.page_size = 1, count
        return list(self._request(lambda: self._kernels.list_kernels(request)).kernels or [])

    def notebook(self, user: str, slug: str) -> Any:
        """A notebook's source, language and kind, or None."""
        from kagglesdk.kernels.types import kernels_api_service

        request = kernels_api_service.ApiGetKernelRequest()
        request.user_name, request.kernel_slug = user, slug
        return self._request(lambda: self._kernels.get_kernel(request)).blob

    def open_archive(self, slug: str) -> requests.Response:
        """The response after Kaggle's redirect, with its body unread. Call it within `retry`."""
        request = self._types.ApiDownloadDataFilesRequest()
        request.competition_name = slug
        response: requests.Response = self._call(self._service.download_data_files, request)
        return response

    def resume_download(self, url: str, *, start: int, version: str) -> requests.Response:
        """Request the rest of a file. Its address is signed, so it needs no credentials."""
        headers = {"Range": f"bytes={start}-", "If-Range": version, "Accept-Encoding": "identity"}
        return requests.get(url, headers=headers, stream=True, timeout=TIMEOUT_S)

    def retry(self, attempt: Callable[[], T], progress: Callable[[], int] = lambda: 0) -> T:
        """Call `attempt` again after transient errors. One that made `progress` is not counted."""
        waits, furthest = iter(RETRY_WAITS_S), progress()
        while True:
            try:
                return attempt()
            except requests.RequestException as error:
                # Its text may hold a signed address, so it is neither quoted nor chained.
                fault = self._translate_error(error)
            if not isinstance(fault, TransientError):
                raise fault
            if progress() > furthest:
                waits, furthest = iter(RETRY_WAITS_S), progress()
            wait_s = next(waits, None)
            if wait_s is None or (fault.wait_s or 0) > MAX_WAIT_S:
                raise fault
            sleep(wait_s if fault.wait_s is None else fault.wait_s)

    def _request(self, call: Callable[[], T]) -> T:
        return self.retry(lambda: self._call(call))

    def _call(self, call: Callable[..., T], *arguments: object) -> T:
        try:
            return call(*arguments)
        except requests.RequestException:
            raise
        except (AttributeError, TypeError, ValueError):  # the client trusts the body's shape
            raise KaggleError(NOT_KAGGLE) from None

    def _make_client(self, **credentials: str) -> Any:
        from kagglesdk import KaggleClient, KaggleEnv

        client = KaggleClient(KaggleEnv.PROD, user_agent="medalboard", **credentials)
        http = self._stack.enter_context(client).http_client()
        # The client has no setting for an address or a timeout.
        http._endpoint = os.environ.get("KAGGLE_API_ENDPOINT", "").rstrip("/") or http._endpoint
        for scheme in ("http://", "https://"):
            http._session.mount(scheme, _TimeoutAdapter())
        return client

    def _translate_error(self, error: requests.RequestException) -> KaggleError:
        if isinstance(error, requests.HTTPError) and error.response is not None:
            return self._translate_response(error.response)
        if isinstance(error, requests.exceptions.SSLError) and "CERTIFICATE" in str(error):
            return KaggleError(
                "Kaggle's certificate could not be verified. Behind a proxy that inspects "
                "traffic, set REQUESTS_CA_BUNDLE."
            )
        if isinstance(error, requests.JSONDecodeError | requests.TooManyRedirects):
            return KaggleError(NOT_KAGGLE)
        if isinstance(error, ValueError):
            return KaggleError("KAGGLE_API_ENDPOINT or the proxy's setting is not a web address.")
        return TransientError(
            "The connection to Kaggle failed, stalled or was cut, several times. "
            "Check the worker's network and try again."
        )

    def _translate_response(self, response: requests.Response) -> KaggleError:
        status, detail = _status_and_message(response)
        for secret in self._secrets:
            detail = detail.replace(secret, "…")
        detail = f" It said: {' '.join(detail.split())[:300]!r}" if detail else ""
        retry_after = response.headers.get("Retry-After", "")
        wait_s = int(retry_after) if retry_after.isdecimal() and len(retry_after) < 10 else None
        if status == 401:
            return KaggleError(
                f"Kaggle refused the credentials in {self._credentials.source}. They may have "
                f"expired: make a new token at {TOKENS_PAGE}."
            )
        if status == 429:
            when = f"in {wait_s // 60 + 1:,} min" if wait_s else "later"
            return TransientError(
                f"Kaggle is limiting this account's requests. Try again {when}.", wait_s
            )
        if status >= 500:
            return TransientError(f"Kaggle's server failed ({status}). Try again later.", wait_s)
        if status in (403, 404):
            return NotAccessible(status, detail)
        return KaggleError(f"Kaggle refused the request ({status}).{detail}")


@contextmanager
def open_api() -> Iterator[KaggleApi]:
    credentials = require_credentials()
    with ExitStack() as stack:
        yield KaggleApi(credentials, stack)


class _TimeoutAdapter(HTTPAdapter):
    def send(self, request: requests.PreparedRequest, *args: Any, **kwargs: Any) -> Any:
        request.headers["Accept-Encoding"] = "identity"  # so that sizes and ranges are the file's
        return super().send(request, *args, **{**kwargs, "timeout": TIMEOUT_S})


def _status_and_message(response: requests.Response) -> tuple[int, str]:
    """Read both from the body, where Kaggle puts them, at times under HTTP 200."""
    try:
        body = response.json()
        body = body.get("error", body)
        return int(body["code"]), str(body.get("message", ""))
    except (AttributeError, KeyError, TypeError, ValueError, requests.RequestException):
        return response.status_code, ""
