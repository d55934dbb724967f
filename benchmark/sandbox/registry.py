"""Reading one repository of a registry, signed in as `docker login` left this user."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from urllib.parse import urlsplit

import docker.auth
import requests
from docker.errors import DockerException
from requests.auth import AuthBase, HTTPBasicAuth
from requests.utils import parse_dict_header

from benchmark.sandbox.errors import BadImage
from benchmark.sandbox.references import DOCKER_HUB, Reference
from graders.units import MIB

SILENCE_SECONDS = 60
BLOCK_BYTES = MIB
LOOPBACK = ("localhost", "127.0.0.1")  # spoken to without TLS


class RegistryUnavailable(Exception):
    """Nobody's fault, and worth another try. The message names no credential."""


class _Bearer(AuthBase):
    def __init__(self, token: str) -> None:
        self._token = token

    def __call__(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        request.headers["Authorization"] = f"Bearer {self._token}"
        return request


class Repository:
    def __init__(self, reference: Reference) -> None:
        self._reference = reference
        host = "registry-1.docker.io" if reference.host == DOCKER_HUB else reference.host
        scheme = "http" if host.partition(":")[0] in LOOPBACK else "https"
        self._url = f"{scheme}://{host}/v2/{reference.repository}"
        self._auth: AuthBase | None = None

    def read(self, path: str, *, max_bytes: int, accept: str = "*/*") -> Iterator[bytes]:
        """Raises `BadImage` if the registry lacks or withholds it, else `RegistryUnavailable`."""
        with _reaching(self._reference.host), self._get(path, accept) as response:
            self._require_ok(response)
            for block in response.iter_content(BLOCK_BYTES):
                max_bytes -= len(block)
                if max_bytes < 0:
                    raise BadImage("The registry sent more than a part of the image may hold.")
                yield block

    def _get(self, path: str, accept: str) -> requests.Response:
        def send() -> requests.Response:
            # On a redirect to another host, such as a CDN, requests drops the credentials.
            return requests.get(
                f"{self._url}/{path}",
                headers={"Accept": accept, "Accept-Encoding": "identity"},
                auth=self._auth,
                stream=True,
                timeout=SILENCE_SECONDS,
            )

        response = send()
        # A token can lapse between two layers, so any request may have to sign in.
        if response.status_code == HTTPStatus.UNAUTHORIZED and response.url.startswith(self._url):
            response.close()
            self._auth = self._answer(response.headers.get("WWW-Authenticate", ""))
            response = send()
        return response

    def _answer(self, challenge: str) -> AuthBase | None:
        scheme, _, details = challenge.partition(" ")
        login = _saved_login(self._reference.host)
        if scheme.lower() != "bearer":
            return login
        asked = parse_dict_header(details)  # type: ignore[no-untyped-call]
        realm = asked.get("realm") or ""
        if urlsplit(realm).scheme not in ("https", urlsplit(self._url).scheme):
            raise RegistryUnavailable(f"{self._reference.host} asks to sign in without TLS")
        scope = f"repository:{self._reference.repository}:pull"
        wanted = {"service": asked.get("service"), "scope": scope}
        response = requests.get(realm, params=wanted, auth=login, timeout=SILENCE_SECONDS)
        self._require_ok(response)
        try:
            granted = json.loads(response.content)
            token = granted.get("token") or granted["access_token"]
            if not re.fullmatch(r"[!-~]+", token):
                raise ValueError("not fit for a header")
        except (AttributeError, LookupError, TypeError, ValueError):
            raise RegistryUnavailable(f"{self._reference.host} gave no token") from None
        return _Bearer(token)

    def _require_ok(self, response: requests.Response) -> None:
        status, reference = response.status_code, self._reference
        if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
            raise BadImage(
                f"The registry does not let this site read {reference}. Check the name; for a "
                "private image, the operator must sign in with `docker login`."
            )
        if status in (HTTPStatus.BAD_REQUEST, HTTPStatus.NOT_FOUND):
            raise BadImage(f"The registry does not have {reference}, or not all of it.")
        if status != HTTPStatus.OK:
            raise RegistryUnavailable(f"{reference.host} answered {status}")


def _saved_login(host: str) -> HTTPBasicAuth | None:
    try:
        saved = docker.auth.load_config().resolve_authconfig(host) or {}
    except DockerException as error:
        raise RegistryUnavailable("the operator's Docker credentials cannot be read") from error
    # A credential helper spells these with capitals.
    fields = {key.lower(): value for key, value in saved.items()}
    if not (fields.get("username") and fields.get("password")):
        return None
    return HTTPBasicAuth(fields["username"].encode(), fields["password"].encode())


@contextmanager
def _reaching(host: str) -> Iterator[None]:
    try:
        yield
    except requests.exceptions.SSLError as error:
        raise RegistryUnavailable(f"no trusted TLS connection to {host} can be made") from error
    except requests.RequestException as error:
        raise RegistryUnavailable(f"{host} does not answer") from error
