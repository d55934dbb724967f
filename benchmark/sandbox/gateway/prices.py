"""What a call costs: by the operator's price, or else as the provider reports, or else as listed.

The list is the library genai-prices. It takes a quarter of a second to import, which only the
processes that price a call should pay.
"""

import re
from collections.abc import Iterator
from dataclasses import astuple, replace
from datetime import UTC, datetime
from functools import lru_cache
from typing import TYPE_CHECKING

from benchmark.sandbox.access import Platform, Price, Route
from benchmark.sandbox.gateway.tokens import Tokens

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, Provider

_SAMPLE = Tokens(1000, 1000)
# After this day the list gives these the prices of the models that Gemini's own API puts in their
# place. Vertex AI still serves them, at the earlier prices.
_BEFORE_REROUTING = datetime(2026, 11, 30, tzinfo=UTC)
_REROUTED = ("gemini-2.5-pro", "gemini-2.5-flash")


def cost(route: Route, tokens: Tokens) -> float | None:
    """None if it is unknown, which is not the same as free."""
    if route.price and not _repeats_list(route.price, route):
        return _flat_cost(route.price, tokens)
    if tokens.reported_usd is not None:
        return tokens.reported_usd
    return _listed_cost(route, tokens)


def is_priced(route: Route) -> bool:
    return cost(route, _SAMPLE) is not None


def is_priced_tier(route: Route, tier: str) -> bool:
    return cost(route, replace(_SAMPLE, service_tier=tier)) != cost(route, _SAMPLE)


def listed_price(route: Route) -> Price | None:
    """Today's price for a short prompt in the standard tier."""
    from genai_prices.types import TieredPrices

    if (listing := _listing(route)) is None:
        return None
    prices = listing[1].get_prices(_price_date(route, listing[1]))

    def base(name: str) -> float | None:
        price = getattr(prices, f"{name}_mtok")
        return (
            None
            if price is None
            else float(price.base if isinstance(price, TieredPrices) else price)
        )

    return Price(base("input") or 0, base("output") or 0, base("cache_read"), base("cache_write"))


def listed_models(route: Route) -> Iterator[str]:
    """The names of this route's provider's models, if the list knows it by its address."""
    if provider := _provider_at(route.base_url):
        yield from (model.id for model in provider.models if not model.deprecated)


def _repeats_list(price: Price, route: Route) -> bool:
    """A price that was copied from the provider's page is not meant to do away with its tiers."""
    listed = listed_price(route)
    return listed is not None and all(
        ours in (None, theirs) for ours, theirs in zip(astuple(price), astuple(listed), strict=True)
    )


def _flat_cost(price: Price, tokens: Tokens) -> float:
    read = price.input if price.cache_read is None else price.cache_read
    write = price.input if price.cache_write is None else price.cache_write
    fresh = max(tokens.input - tokens.cache_read - tokens.cache_write, 0)
    cached = tokens.cache_read * read + tokens.cache_write * write
    return (fresh * price.input + cached + tokens.output * price.output) / 1e6


def _listed_cost(route: Route, tokens: Tokens) -> float | None:
    from genai_prices import Usage

    if (listing := _listing(route)) is None:
        return None
    provider, model = listing
    # The library refuses parts that add up to more than their whole.
    cache_write = max(tokens.cache_write, tokens.cache_write_1h)
    usage = Usage(
        input_tokens=max(tokens.input, tokens.cache_read + cache_write),
        output_tokens=max(tokens.output, tokens.output_image),
        cache_read_tokens=tokens.cache_read,
        cache_write_tokens=cache_write,
        cache_write_1h_tokens=tokens.cache_write_1h,
        output_image_tokens=tokens.output_image,
        web_searches=tokens.searches,
    )
    context = dict.fromkeys(("service_tier", "speed"), tokens.service_tier)
    priced = model.calc_price(
        usage, provider, genai_request_timestamp=_price_date(route, model), price_context=context
    )
    return float(priced.total_price)


def _price_date(route: Route, model: "ModelInfo") -> datetime:
    is_kept = route.platform == Platform.VERTEX and model.id in _REROUTED
    return _BEFORE_REROUTING if is_kept else datetime.now(UTC)


def _listing(route: Route) -> "tuple[Provider, ModelInfo] | None":
    if not route.key:  # a server of the operator's own does not charge what a maker would
        return None
    return _find(route.base_url, route.priced_as) or _find(route.base_url, route.model)


@lru_cache(maxsize=1024)
def _find(base_url: str, name: str) -> "tuple[Provider, ModelInfo] | None":
    """A provider that the list does not know, such as a lab's proxy, charges as the maker does."""
    providers = _providers()
    makers = (p for p in providers if p.model_match and p.model_match.is_match(name.lower()))
    provider = _provider_at(base_url) or next(makers, None)
    model = provider.find_model(name, all_providers=providers) if provider and name else None
    return (provider, model) if provider and model else None


def _provider_at(base_url: str) -> "Provider | None":
    return next((each for each in _providers() if re.match(each.api_pattern, base_url)), None)


def _providers() -> "list[Provider]":
    from genai_prices.data_snapshot import get_snapshot

    return get_snapshot().providers
