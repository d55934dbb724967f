"""What an agent may reach through the gateway, and how it is told."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum

from benchmark.sandbox.mirror_rules import Rules
from benchmark.sandbox.sidecar.protocol import GATEWAY_PORT

GATEWAY_URL = f"http://localhost:{GATEWAY_PORT}"
PLACEHOLDER_KEY = "added-by-the-gateway"  # SDKs refuse to start without a key
MIRROR_PATH = "/mirror/"
INDEX_PATH = f"{MIRROR_PATH}simple"
HUB_PATH = f"{MIRROR_PATH}hub"
MIRROR_WAIT_SECONDS = 300  # clients would give up after 10 to 30, while a slow source answers


class Network(StrEnum):
    OFFLINE = "offline"  # the validator alone
    MODELS = "models"
    ALLOWLIST = "allowlist"  # models, and listed hosts through the proxy
    MIRROR = "mirror"  # models, and packages and weights through the mirror
    OPEN = "open"  # models, and any public host through the proxy


class Api(StrEnum):
    OPENAI = "openai"
    ANTHROPIC = "anthropic"
    GEMINI = "gemini"


class Platform(StrEnum):
    """How a call is addressed and signed."""

    DIRECT = "direct"  # as the API's own maker does it
    AZURE = "azure"
    VERTEX = "vertex"


@dataclass(frozen=True)
class Price:
    """US dollars for a million tokens. Without a price of its own, cached input costs as input."""

    input: float
    output: float
    cache_read: float | None = None
    cache_write: float | None = None


@dataclass(frozen=True)
class Route:
    api: Api
    base_url: str  # as the provider's own SDK would be given it
    model: str  # the provider's name for it, or a pattern such as gpt-*
    key: str = field(repr=False)  # empty for a server that needs none
    price: Price | None = None  # the operator's, which overrides the price list
    platform: Platform = Platform.DIRECT
    api_version: str = ""  # for Azure's dated API
    allowed_fields: frozenset[str] = frozenset()  # what the operator lets through unchecked
    priced_as: str = ""  # its name in the price list, where `model` is a deployment's


@dataclass(frozen=True)
class Access:
    network: Network = Network.OFFLINE
    routes: Mapping[str, Route] = field(default_factory=dict)  # by the name that an agent asks for
    budget_usd: float | None = None
    budget_tokens: int | None = None  # holds for unpriced models too
    allowed_hosts: tuple[str, ...] = ()  # example.org, *.example.org, example.org:8443
    mirror: Rules | None = None
    site_hosts: tuple[str, ...] = ()  # names and addresses that an open network leaves out


def gateway_environment(network: Network) -> dict[str, str]:
    """The variables that point the usual SDKs and HTTP clients at the gateway."""
    variables: dict[str, str] = {}
    if network != Network.OFFLINE:
        variables |= {
            "OPENAI_BASE_URL": f"{GATEWAY_URL}/v1",
            "OPENAI_API_BASE": f"{GATEWAY_URL}/v1",
            "OPENAI_API_KEY": PLACEHOLDER_KEY,
            "CODEX_API_KEY": PLACEHOLDER_KEY,
            "ANTHROPIC_BASE_URL": GATEWAY_URL,
            "ANTHROPIC_API_BASE": GATEWAY_URL,
            "ANTHROPIC_API_KEY": PLACEHOLDER_KEY,
            "GOOGLE_GEMINI_BASE_URL": GATEWAY_URL,
            "GOOGLE_VERTEX_BASE_URL": GATEWAY_URL,
            "GEMINI_API_BASE": f"{GATEWAY_URL}/v1beta",
            "GEMINI_API_KEY": PLACEHOLDER_KEY,
        }
    if network == Network.MIRROR:
        indexes = ("PIP_INDEX_URL", "UV_DEFAULT_INDEX", "UV_INDEX_URL")  # the last for older uv
        waits = ["PIP_DEFAULT_TIMEOUT", "UV_HTTP_TIMEOUT"]
        waits += ["HF_HUB_ETAG_TIMEOUT", "HF_HUB_DOWNLOAD_TIMEOUT"]
        variables |= {
            **dict.fromkeys(indexes, GATEWAY_URL + INDEX_PATH),
            **dict.fromkeys(waits, str(MIRROR_WAIT_SECONDS)),
            "HF_ENDPOINT": GATEWAY_URL + HUB_PATH,
            # These would only ask for things that the mirror refuses.
            "PIP_DISABLE_PIP_VERSION_CHECK": "1",
            "HF_HUB_DISABLE_TELEMETRY": "1",
            "DISABLE_SAFETENSORS_CONVERSION": "1",
        }
    if network in (Network.ALLOWLIST, Network.MIRROR, Network.OPEN):
        proxying = {"HTTPS_PROXY": GATEWAY_URL, "NO_PROXY": "localhost,127.0.0.1"}
        if network != Network.MIRROR:  # busybox's wget ignores NO_PROXY, and then cannot POST
            proxying["HTTP_PROXY"] = GATEWAY_URL
        variables |= proxying | {name.lower(): value for name, value in proxying.items()}
    return variables
