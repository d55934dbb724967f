"""Where a provider expects a call, and how it must be signed."""

import json
import re
import time
from dataclasses import dataclass, field
from functools import lru_cache
from http import HTTPStatus
from urllib.parse import quote, urlsplit

import jwt

from benchmark.sandbox.access import Api, Platform, Route
from benchmark.sandbox.gateway.endpoints import (
    COUNT_TOKENS,
    FIRST_ANTHROPIC_VERSION,
    STREAM_CONTENT,
    Target,
)
from benchmark.sandbox.gateway.http import Refusal
from benchmark.sandbox.gateway.streams import Json, parse_object

TOKEN_SECONDS = 3600  # the longest that Google accepts
RENEW_SECONDS = 1800
SERVICE_ACCOUNT_FIELDS = ("project_id", "client_email", "private_key_id", "private_key")
_KEY_HEADERS = {Api.ANTHROPIC: "x-api-key", Api.GEMINI: "x-goog-api-key"}
# Operators also give these with the version that each provider's own examples have.
_VERSION = re.compile(r"(/anthropic|/openai)?(/v1(beta1?)?)?(/openai)?$")
_VERTEX_HOST = re.compile(r"([a-z0-9-]+)-aiplatform\..*|aiplatform\.([a-z0-9-]+)\.rep\..*")


@dataclass(frozen=True)
class Addressed:
    url: str
    body: Json
    key_header: str
    secret: str = field(repr=False)  # what is sent, and so what a reply could quote

    @property
    def headers(self) -> dict[str, str]:
        scheme = "Bearer " if self.key_header == "authorization" else ""
        return {self.key_header: scheme + self.secret} if self.secret else {}


def address(route: Route, target: Target, body: Json) -> Addressed:
    by_platform = {Platform.DIRECT: _direct, Platform.AZURE: _azure, Platform.VERTEX: _vertex}
    return by_platform[route.platform](route, target, body)


def _direct(route: Route, target: Target, body: Json) -> Addressed:
    base, api = route.base_url.rstrip("/"), target.endpoint.api
    if api == Api.GEMINI:
        version = "v1beta" if target.version == "v1beta1" else target.version
        url = f"{_root(route)}/{version}/{_gemini_method(route, target)}"
    elif api == Api.ANTHROPIC:
        url = base + _anthropic_path(target)
    elif route.api == Api.GEMINI:
        url = f"{_root(route)}/v1beta/openai{_openai_path(target)}"
    else:
        url = base + _openai_path(target)
    return Addressed(url, body, _KEY_HEADERS.get(api, "authorization"), route.key)


def _azure(route: Route, target: Target, body: Json) -> Addressed:
    if route.api == Api.ANTHROPIC:
        url = f"{_root(route)}/anthropic{_anthropic_path(target)}"
        return Addressed(url, body, "x-api-key", route.key)
    path = _openai_path(target)
    if not route.api_version:
        path = f"/v1{path}"
    else:
        deployment = f"/deployments/{quote(route.model, safe='')}"
        path = f"{'' if path.startswith('/responses') else deployment}{path}"
        path += f"?api-version={route.api_version}"
    return Addressed(f"{_root(route)}/openai{path}", body, "api-key", route.key)


def _vertex(route: Route, target: Target, body: Json) -> Addressed:
    """A service account names its project. A plain key is one of express mode, which has none."""
    place, key_header, secret = "", "x-goog-api-key", route.key
    if route.key.startswith("{"):
        try:
            account = json.loads(service_account(route.key))
        except ValueError as error:
            raise Refusal(HTTPStatus.UNAUTHORIZED, str(error)) from None
        host = _VERTEX_HOST.fullmatch(urlsplit(route.base_url).netloc)
        location = (host[1] or host[2]) if host else "global"
        place = f"/projects/{account['project_id']}/locations/{location}"
        key_header, secret = "authorization", _token(route.key, int(time.time()) // RENEW_SECONDS)

    if target.endpoint.api == Api.GEMINI:
        version = "v1" if target.version == "v1" else "v1beta1"
        path = f"/{version}{place}/publishers/google/{_gemini_method(route, target)}"
    elif target.endpoint.api == Api.OPENAI:
        path = f"/v1{place}/endpoints/openapi{_openai_path(target)}"
        body = body | {"model": route.model if "/" in route.model else f"google/{route.model}"}
    else:
        method = "count-tokens:rawPredict"
        if target.endpoint is not COUNT_TOKENS:
            verb = "streamRawPredict" if body.get("stream") else "rawPredict"
            method = f"{quote(route.model, safe='@')}:{verb}"
            body = {name: value for name, value in body.items() if name != "model"}
        path = f"/v1{place}/publishers/anthropic/models/{method}"
        is_first = target.version == FIRST_ANTHROPIC_VERSION
        body = body | {"anthropic_version": "vertex-2023-10-16" if is_first else target.version}
    return Addressed(_root(route) + path, body, key_header, secret)


def _root(route: Route) -> str:
    return _VERSION.sub("", route.base_url.rstrip("/"))


def _openai_path(target: Target) -> str:
    return target.endpoint.path.removeprefix("/v1")


def _anthropic_path(target: Target) -> str:
    return target.endpoint.path + ("?beta=true" if target.is_beta else "")


def _gemini_method(route: Route, target: Target) -> str:
    query = "?alt=sse" if target.endpoint is STREAM_CONTENT else ""
    name = quote(route.model.removeprefix("models/"), safe="@")
    return f"models/{name}{target.endpoint.path}{query}"


@lru_cache(maxsize=256)
def service_account(text: str) -> str:
    """What we need of a Google service account's key file. Raises ValueError if it is none."""
    given = parse_object(text.encode(errors="replace"))
    if given is None:
        raise ValueError("The key is not valid JSON. Paste the service account's whole file.")
    account = {name: given.get(name) for name in SERVICE_ACCOUNT_FIELDS}
    if missing := [
        name for name, value in account.items() if not (value and isinstance(value, str))
    ]:
        raise ValueError(f"The key is not a service account's JSON file: it has no {missing[0]}.")
    if not re.fullmatch(r"[a-z][a-z0-9.:-]*", given["project_id"]):
        raise ValueError("The service account's project_id is malformed.")
    try:
        jwt.encode({}, given["private_key"], "RS256")
    except (jwt.PyJWTError, ValueError, TypeError, AttributeError):
        raise ValueError("The service account's private_key is not an RSA key.") from None
    return json.dumps(account)


@lru_cache(maxsize=256)
def _token(key: str, period: int) -> str:
    """A self-signed token (google.aip.dev/auth/4111).

    It needs no exchange, so we never call the `token_uri` that the file's owner has chosen.
    """
    account, now = json.loads(key), int(time.time())
    claims = {
        "iss": account["client_email"],
        "sub": account["client_email"],
        "scope": "https://www.googleapis.com/auth/cloud-platform",
        "iat": now,
        "exp": now + TOKEN_SECONDS,
    }
    return jwt.encode(claims, account["private_key"], "RS256", {"kid": account["private_key_id"]})
