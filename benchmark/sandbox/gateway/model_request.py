"""An agent's request to a model, checked and rewritten for the provider."""

import json
from collections.abc import Container
from dataclasses import dataclass
from functools import partial
from http import HTTPStatus
from typing import Any, Self

from benchmark.sandbox.access import Access, Api, Network, Platform, Route
from benchmark.sandbox.gateway import prices
from benchmark.sandbox.gateway.endpoints import CHAT, COMPLETIONS, Endpoint, Target, describe_paths
from benchmark.sandbox.gateway.http import Refusal
from benchmark.sandbox.gateway.platforms import Addressed, address
from benchmark.sandbox.gateway.routes import routes_for
from benchmark.sandbox.gateway.schema import Context
from benchmark.sandbox.gateway.streams import Json, parse_object
from benchmark.sandbox.gateway.tokens import Tokens, count, estimate
from graders.units import MIB

MAX_REQUEST_BYTES = 32 * MIB
MAX_JSON_MARKS = 1_000_000  # commas and opening brackets, which bound the memory of parsing
ATTACHMENT_TOKENS = 2_000
USUAL_OUTPUT_LIMIT = 32_000
_OUTPUT_LIMITS = ("max_tokens", "max_completion_tokens", "max_output_tokens", "maxOutputTokens")
_OUTPUT_COUNTS = ("n", "best_of", "candidate_count", "candidateCount")


@dataclass(frozen=True)
class ModelRequest:
    endpoint: Endpoint
    name: str  # that the agent asked for
    route: Route
    addressed: Addressed
    content: bytes
    input_estimate: int
    output_limit: int
    service_tier: str
    hides_usage: bool  # we asked for a stream's usage, and the agent did not
    left_out: list[str]

    @classmethod
    def parse(
        cls, target: Target, content: bytes, access: Access, issued_ids: Container[object]
    ) -> Self:
        if len(content) > MAX_JSON_MARKS and sum(map(content.count, b",[{")) > MAX_JSON_MARKS:
            message = f"The request has more than {MAX_JSON_MARKS:,} commas and brackets."
            raise Refusal(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, message)
        given = parse_object(content)
        if given is None:
            raise Refusal(HTTPStatus.BAD_REQUEST, "The request must be a JSON object.")
        endpoint, name = target.endpoint, target.model or given.get("model")
        if not isinstance(name, str):
            raise Refusal(HTTPStatus.BAD_REQUEST, "The request must name a `model`.")
        route = _route(endpoint, name, access)
        context = Context(
            issued_ids,
            route.allowed_fields,
            may_search=access.network == Network.OPEN,
            is_priced_tier=partial(prices.is_priced_tier, route),
        )
        body = endpoint.allowed(given, "", context)
        _name_model(body, endpoint, route)

        hides_usage = False
        if endpoint in (CHAT, COMPLETIONS) and body.get("stream"):
            options = body.get("stream_options")
            options = options if isinstance(options, dict) else {}
            hides_usage = not options.get("include_usage")
            body["stream_options"] = options | {"include_usage": True}

        addressed = address(route, target, body)
        # The provider gets what we understood, so it cannot read the same bytes another way.
        try:
            content = json.dumps(addressed.body, allow_nan=False, separators=(",", ":")).encode()
        except (ValueError, RecursionError):
            message = "The request has a number that is not finite, or is nested too deeply."
            raise Refusal(HTTPStatus.BAD_REQUEST, message) from None
        text = estimate(len(content) - context.attachment_characters)
        return cls(
            endpoint=endpoint,
            name=name,
            route=route,
            addressed=addressed,
            content=content,
            input_estimate=text + context.attachments * ATTACHMENT_TOKENS,
            output_limit=_output_limit(body) if endpoint.writes else 0,
            service_tier=context.service_tier,
            hides_usage=hides_usage,
            left_out=context.left_out,
        )

    @property
    def path(self) -> str:
        is_gemini = self.endpoint.api == Api.GEMINI
        return f"/v1beta/models/{self.route.model}" * is_gemini + self.endpoint.path

    @property
    def deposit(self) -> Tokens:
        if self.endpoint.free:
            return Tokens()
        return Tokens(self.input_estimate, estimated=True, service_tier=self.service_tier)

    @property
    def ceiling(self) -> Tokens:
        return Tokens(self.deposit.input, self.output_limit, service_tier=self.service_tier)

    @property
    def changes(self) -> list[str]:
        """How the request that we sent differs from the agent's."""
        changes = [f"left out {path}" for path in self.left_out]
        if self.name != self.route.model:
            changes.append(f"replaced the model {self.name}")
        if self.hides_usage:
            changes.append("added stream_options.include_usage")
        return changes


def _route(endpoint: Endpoint, name: str, access: Access) -> Route:
    routes = list(routes_for(name, access.routes, may_search=access.network == Network.OPEN))
    if not routes:
        names = ", ".join(access.routes) or "none, as its owner has saved no key"
        message = f"This run has no model {name[:100]!r}. Its models: {names}."
        raise Refusal(HTTPStatus.NOT_FOUND, message)
    for route in routes:
        if endpoint.is_served_by(route.api):
            return route
    message = f"{name!r} speaks the {routes[0].api} API, and the gateway does not translate."
    raise Refusal(HTTPStatus.BAD_REQUEST, f"{message} Use {describe_paths(routes[0].api)}.")


def _name_model(body: Json, endpoint: Endpoint, route: Route) -> None:
    """Gemini's API names the model in the path, and again in each request that a request holds."""
    if endpoint.api != Api.GEMINI:
        body["model"] = route.model
        return
    inner: list[Any] = [body.get("generateContentRequest"), body.get("generate_content_request")]
    inner += body["requests"] if isinstance(body.get("requests"), list) else []
    for request in (body, *inner):
        was_named = isinstance(request, dict) and request.pop("model", None)
        if was_named and route.platform != Platform.VERTEX:
            request["model"] = f"models/{route.model.removeprefix('models/')}"


def _output_limit(body: Json) -> int:
    settings = body.get("generationConfig") or body.get("generation_config") or body
    limit = max(count(settings, name) for name in _OUTPUT_LIMITS) or USUAL_OUTPUT_LIMIT
    return limit * max(1, *(count(settings, name) for name in _OUTPUT_COUNTS))
