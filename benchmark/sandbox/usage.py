"""What the gateway has counted for one sandbox."""

import json
from collections.abc import Iterable
from dataclasses import asdict, astuple, dataclass, field, replace
from typing import Any, Self

from benchmark.sandbox.sidecar import protocol
from benchmark.sandbox.workspace import Workspace

USAGE_FILE = "usage.json"
TRANSCRIPT_FILE = "transcript.jsonl"


@dataclass
class ModelUsage:
    calls: int = 0
    input_tokens: int = 0  # cached ones included
    output_tokens: int = 0
    cost_usd: float | None = 0.0  # None once a call had no price
    estimated_calls: int = 0  # the provider gave no count, so we guessed one from the text

    def __add__(self, other: "ModelUsage") -> "ModelUsage":
        pairs = zip(astuple(self), astuple(other), strict=True)
        sums: list[Any] = [None if None in pair else sum(pair) for pair in pairs]
        return ModelUsage(*sums)


@dataclass
class HostUsage:
    allowed: int = 0
    refused: int = 0
    bytes_sent: int = 0
    bytes_received: int = 0


@dataclass
class Usage:
    validations: int = 0
    refused_validations: int = 0  # past the rate limit
    models: dict[str, ModelUsage] = field(default_factory=dict)  # by the provider's name for each
    budget_spent: bool = False
    transcript_whole: bool = True
    hosts: dict[str, HostUsage] = field(default_factory=dict)
    priced_usd: float = 0.0  # what the calls that had a price cost; the budget applies to this
    open_calls: int = 0  # still under way, and counted above by an estimate
    unrouted: int | None = None  # direct connections and DNS queries, if the sidecar counted them
    refused_calls: int = 0  # by the gateway or the provider
    refusals: dict[str, int] = field(default_factory=dict)  # the latest reasons, oldest first
    left_out: dict[str, int] = field(default_factory=dict)  # the calls that lost each field
    web_replies: int = 0  # withheld, as they cited the web on a closed track

    @property
    def cost_usd(self) -> float | None:
        """None when a model had no price: that is unknown, not free."""
        costs = [model.cost_usd for model in self.models.values()]
        return None if None in costs else sum(cost or 0.0 for cost in costs)

    @property
    def tokens(self) -> int:
        return sum(model.input_tokens + model.output_tokens for model in self.models.values())

    @classmethod
    def spent_in(cls, usages: Iterable["Usage"]) -> Self:
        """The model calls of several attempts together."""
        total = cls()
        for usage in usages:
            total.priced_usd += usage.priced_usd
            for name, model in usage.models.items():
                total.models[name] = total.models.get(name, ModelUsage()) + model
        return total

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: str) -> Self:
        fields = json.loads(text or "{}")
        models = {name: ModelUsage(**each) for name, each in fields.pop("models", {}).items()}
        hosts = {name: HostUsage(**each) for name, each in fields.pop("hosts", {}).items()}
        return cls(**fields, models=models, hosts=hosts)


def read_usage(workspace: Workspace) -> Usage:
    """The counts of the gateway and the sidecar. A sandbox that has been removed has none."""
    try:
        usage = Usage.from_json((workspace.folder / USAGE_FILE).read_text())
    except FileNotFoundError:
        usage = Usage()
    unrouted = workspace.read(protocol.UNROUTED)
    return replace(usage, unrouted=int(unrouted) if unrouted else None)
