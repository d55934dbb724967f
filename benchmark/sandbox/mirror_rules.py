"""What an operator may tell the mirror, and its defaults."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from urllib.parse import urlsplit

from graders.units import GIB

# Laboratories and libraries that publish general models, and that strangers cannot join.
DEFAULT_PUBLISHERS = tuple(
    """
    albert Alibaba-NLP allenai answerdotai apple BAAI cardiffnlp cross-encoder deepset distilbert
    EleutherAI facebook FacebookAI funnel-transformer google google-bert google-t5 Helsinki-NLP
    HuggingFaceTB intfloat laion meta-llama microsoft mistralai MIT nomic-ai nvidia openai
    openai-community Qwen Salesforce sentence-transformers smp-hub speechbrain timm Ultralytics
    xlnet
    """.split()  # noqa: SIM905
)
DEFAULT_RUN_LIMIT_GB = 100
DEFAULT_CACHE_GB = 200
MAX_PUBLISHERS = 2000

_PART = r"[A-Za-z0-9_](?:[A-Za-z0-9_.-]{0,94}[A-Za-z0-9_])?"
MODEL_NAME = re.compile(rf"{_PART}(?:/{_PART})?")
_NOT_MODELS = ("api", "buckets", "datasets", "kernels", "spaces")  # the Hub's other paths


@dataclass(frozen=True)
class Rules:
    """The rules as they apply to one run."""

    launched_at: float  # its entry's, in seconds since the epoch
    publishers: tuple[str, ...] = DEFAULT_PUBLISHERS
    package_index: str = ""  # the host's own, if empty
    hub: str = ""  # likewise
    trust_undated: bool = False
    cache_only: bool = False
    allow_pytorch: bool = True
    limit_bytes: int = DEFAULT_RUN_LIMIT_GB * GIB
    contact: str = ""

    def is_old_enough(self, published_at: float | None, seen_at: float | None) -> bool:
        """What this host saw before the launch existed by then, whatever its date says."""
        if published_at is None and self.trust_undated:
            return True
        return any(at is not None and at < self.launched_at for at in (published_at, seen_at))

    def ask(self, remedy: str) -> str:
        contact = f" ({self.contact})" if self.contact else ""
        return f"Ask the site's operator{contact} {remedy}."


def is_model_name(name: str) -> bool:
    return bool(MODEL_NAME.fullmatch(name)) and name.lower().split("/")[0] not in _NOT_MODELS


def parse_publishers(text: str) -> tuple[str, ...]:
    """Publishers and single models, parted by spaces, commas or lines. May raise ValueError."""
    names = {name.lower(): name for name in text.replace(",", " ").replace("\ufeff", " ").split()}
    if len(names) > MAX_PUBLISHERS:
        raise ValueError(f"List {MAX_PUBLISHERS:,} publishers and models at most.")
    for name in names.values():
        if not is_model_name(name):
            raise ValueError(
                f"{name[:100]!r} is neither a publisher nor a model. Write timm for all of its "
                "models, or timm/resnet18.a1_in1k for one, with no address or *."
            )
    return tuple(names.values())


def is_offered(model: str, publishers: Collection[str]) -> bool:
    """The Hub ignores case in names."""
    names = {model.lower(), model.lower().partition("/")[0]}
    return "/" in model and any(each.lower() in names for each in publishers)


def source_url(text: str) -> str:
    """A source's address in its normal form. Raises ValueError if it is none."""
    try:
        url = urlsplit(text.strip())
        is_sound = url.scheme in ("http", "https") and url.hostname and url.port != 0
    except ValueError:
        is_sound = False
    if not is_sound or not re.fullmatch(r"[!-~]+", text.strip()) or url.query or url.fragment:
        raise ValueError("Give an http:// or https:// address, with no ? or #.")
    if "@" in url.netloc:
        raise ValueError(
            "Leave the credential out of the address. Each GPU host takes it from "
            "MEDALBOARD_MIRROR_INDEX_LOGIN or MEDALBOARD_MIRROR_HUB_TOKEN."
        )
    return url.geturl().rstrip("/")
