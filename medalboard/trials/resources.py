"""What a trial may use: this machine's share, and its author's models."""

import os
import time
from collections.abc import Mapping, Sequence

from benchmark.executors.base import Capacity
from benchmark.sandbox.access import Access, Api, Network, Route
from benchmark.sandbox.gateway.proxy import host_pattern
from benchmark.sandbox.gateway.routes import alias_routes
from benchmark.sandbox.gpus import DriverMismatch, Gpu, working_gpus
from benchmark.sandbox.job import Limits
from benchmark.sandbox.mirror_rules import DEFAULT_PUBLISHERS, Rules, parse_publishers
from graders.units import GIB, MIB
from medalboard.errors import Refused

SHM_BYTES = 4 * GIB  # as a track has, unless it says otherwise
PIDS = 4096
PROVIDERS = {  # the variable that names another address, and the usual one
    Api.OPENAI: ("OPENAI_BASE_URL", "https://api.openai.com/v1"),
    Api.ANTHROPIC: ("ANTHROPIC_BASE_URL", "https://api.anthropic.com"),
    Api.GEMINI: ("GOOGLE_GEMINI_BASE_URL", "https://generativelanguage.googleapis.com"),
}


def choose_limits(
    machine: Capacity, *, time_limit_s: int, cpus: int | None, memory: int | None, disk: int | None
) -> Limits:
    """Half of the machine, unless told otherwise."""
    if cpus and cpus > machine.cpus:
        raise Refused(f"--cpus can be {machine.cpus} at most on this machine.")
    if memory and memory > machine.memory_bytes:
        raise Refused(f"--memory can be {machine.memory_bytes // MIB}m at most on this machine.")
    return Limits(
        cpus=cpus or max(machine.cpus // 2, 1),
        memory_bytes=memory or machine.memory_bytes // 2,
        disk_bytes=disk or machine.free_disk_bytes // 2,
        shm_bytes=SHM_BYTES,
        pids=PIDS,
        time_limit_s=time_limit_s,
    )


def choose_gpus(count: int) -> tuple[Gpu, ...]:
    try:
        found = working_gpus() if count else []
    except DriverMismatch as error:
        raise Refused(f"This machine's GPUs cannot be used. {error}") from None
    if len(found) < count:
        raise Refused(f"--gpus can be {len(found)} at most: no more NVIDIA GPUs answer here.")
    return tuple(found[:count])


def build_access(
    models: Mapping[Api, Sequence[str]],
    *,
    aliases: Mapping[str, str],
    network: str | None,
    hosts: Sequence[str],
    publishers: Sequence[str],
    budget_tokens: int | None,
) -> Access:
    chosen = Network(network or (Network.ALLOWLIST if hosts else Network.MIRROR))
    for is_given, option, fits in [
        (hosts, "--allow-host", chosen == Network.ALLOWLIST),
        (publishers, "--publisher", chosen == Network.MIRROR),
        (any(models.values()), "A model", chosen != Network.OFFLINE),
    ]:
        if is_given and not fits:
            raise Refused(f"{option} has no use on the network `{chosen}`.")
    routes = {name: _route(api, name) for api, names in models.items() for name in names}
    aliased = alias_routes(aliases, routes, may_search=chosen == Network.OPEN)
    if routes and (unknown := sorted(aliases.keys() - aliased.keys())):
        options = "--openai, --anthropic or --gemini"
        raise Refused(f"An alias leads to {aliases[unknown[0]]}, which needs {options}.")
    routes |= aliased
    try:
        allowed = tuple(map(host_pattern, hosts))
        listed = DEFAULT_PUBLISHERS + parse_publishers(" ".join(publishers))
    except ValueError as error:
        raise Refused(str(error)) from None
    rules = Rules(time.time(), listed, trust_undated=True)  # the sources are the author's own
    mirror = rules if chosen == Network.MIRROR else None
    return Access(chosen, routes, budget_tokens=budget_tokens, allowed_hosts=allowed, mirror=mirror)


def _route(api: Api, model: str) -> Route:
    """From the variables that the provider's own SDK reads."""
    key_variable, (url_variable, usual_url) = f"{api.upper()}_API_KEY", PROVIDERS[api]
    key, url = (os.environ.get(name, "").strip() for name in (key_variable, url_variable))
    if not (key or url):
        raise Refused(f"--{api} needs {key_variable}, or {url_variable} for a server of your own.")
    return Route(api, url or usual_url, model, key)
