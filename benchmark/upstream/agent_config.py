"""MLE-bench's agent config.yaml: arguments and variables by agent id."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any

from benchmark.sandbox.access import PLACEHOLDER_KEY
from benchmark.sandbox.agent_settings import (
    KEYS_STAY_OUT,
    MAX_PAIRS,
    MAX_VALUE_BYTES,
    PROVIDER_KEY_NAME,
    AgentSettings,
    BadSetting,
    get_refusal_reason,
)
from benchmark.sandbox.contract import START_SCRIPT, TIME_LIMIT_OPTIONS, TIME_LIMIT_PLACEHOLDER
from benchmark.upstream.bounded_yaml import load_yaml
from benchmark.upstream.errors import UpstreamError
from benchmark.upstream.text_files import decode_text
from graders.units import KIB

MAX_CONFIG_BYTES = 100 * KIB
MAX_IDS_LISTED = 50
AGENT_KEYS = {"start", "dockerfile", "kwargs_type", "kwargs", "env_vars", "privileged"}
# Top-level keys that look like an agent but only hold an anchor.
HELPER_KEY = re.compile(r"defaults?|base|common|([_.]|x-).*")
PLACEHOLDER = re.compile(r"\$\{\{\s*secrets\.(\w{1,100})\s*\}\}")


def apply_config(
    content: bytes, agent_id: str, given: AgentSettings
) -> tuple[AgentSettings, list[str]]:
    """The file's settings under the given ones, and what was left out of it and why.

    The given secrets fill its placeholders. Raises `BadSetting`.
    """
    agent_id, section = _choose_agent(_parse_agents(content), agent_id)
    notices = [
        f"Settings were read from {agent_id[:100]} in config.yaml.",
        *_ignored_settings(section),
    ]
    arguments = tuple(_arguments(section, notices))
    variables, secrets = _environment(section, given, notices)
    try:
        AgentSettings(arguments, variables, secrets).check()
    except BadSetting as error:
        raise _config_error(f"In its {error.field}: {error}") from None
    merged = replace(
        given,
        arguments=arguments + given.arguments,
        variables={**variables, **given.variables},
        secrets={**given.secrets, **secrets},
    )
    return merged, [_replace_unprintable(notice) for notice in notices]


def _parse_agents(content: bytes) -> dict[str, dict[Any, Any]]:
    if len(content) > MAX_CONFIG_BYTES:
        raise _config_error(f"The limit is {MAX_CONFIG_BYTES // KIB} KiB.")
    try:
        document = load_yaml(decode_text(content, name="config.yaml"))
    except UpstreamError as error:
        raise _config_error(str(error)) from None
    sections = document.items() if isinstance(document, dict) else []
    agents = {
        _replace_unprintable(_to_text(key)): section
        for key, section in sections
        if isinstance(section, dict) and AGENT_KEYS & section.keys()
    }
    if not agents:
        raise _config_error("It lists no agent. Put start, kwargs or env_vars under an agent's id.")
    return agents


def _choose_agent(agents: dict[str, dict[Any, Any]], agent_id: str) -> tuple[str, dict[Any, Any]]:
    offered = [key for key in agents if not HELPER_KEY.fullmatch(key)] or list(agents)
    if not agent_id and len(offered) == 1:
        agent_id = offered[0]
    if agent_id not in agents:
        problem = "has no such agent" if agent_id else f"has {len(offered)} agents"
        listed = ", ".join(key[:100] for key in offered[:MAX_IDS_LISTED])
        more = ", …" * (len(offered) > MAX_IDS_LISTED)
        raise BadSetting("config_id", f"The file {problem}. Choose one of: {listed}{more}")
    return agent_id, agents[agent_id]


def _ignored_settings(section: dict[Any, Any]) -> Iterator[str]:
    if section.get("privileged"):
        yield "privileged was left out: no container here is privileged, or can run Docker."
    if PurePosixPath(_to_text(section.get("start") or "start.sh")).name != "start.sh":
        yield f"start was left out: the image starts from {START_SCRIPT}, or its own entrypoint."
    if unknown := [_to_text(key) for key in section if key not in AGENT_KEYS]:
        yield f"{', '.join(unknown)[:300]} was left out: no agent setting has that name."


def _arguments(section: dict[Any, Any], notices: list[str]) -> Iterator[str]:
    style = section.get("kwargs_type")
    for key, value in _with_runs_time_limit(section, "kwargs", notices).items():
        if style not in ("argparse", "omegaconf"):
            raise _config_error("With kwargs, kwargs_type must be argparse or omegaconf.")
        if value is not None and PLACEHOLDER.search(value):
            raise _config_error(
                "kwargs cannot hold a secret, since arguments are shown. Use env_vars."
            )
        if style == "omegaconf":
            yield f"{key}={'null' if value is None else value}"
        elif value is None:
            notices.append(f"--{key[:100]} was left out: it has no value.")
        else:
            yield from (f"--{key}", value)


def _environment(
    section: dict[Any, Any], given: AgentSettings, notices: list[str]
) -> tuple[dict[str, str], dict[str, str]]:
    variables, secrets = {}, {}
    for name, written in _with_runs_time_limit(section, "env_vars", notices).items():
        value = (written or "").rstrip("\n")  # a block scalar ends with one
        wanted = PLACEHOLDER.findall(value)
        wants_key = any(PROVIDER_KEY_NAME.fullmatch(each.upper()) for each in wanted)
        if reason := get_refusal_reason(name, PLACEHOLDER_KEY):
            notices.append(f"{name[:100]} was left out: {reason}.")
        elif name in given.variables or (name in given.secrets and name not in wanted):
            notices.append(f"{name} was left out: the value that you gave replaces it.")
        elif wants_key or get_refusal_reason(name, value):
            variables[name] = PLACEHOLDER_KEY
            notices.append(f"{name} was set to {PLACEHOLDER_KEY}: {KEYS_STAY_OUT}.")
        elif wanted:
            secrets[name] = _fill_secrets(value, given.secrets)
        else:
            variables[name] = value
    return variables, secrets


def _fill_secrets(template: str, secrets: Mapping[str, str]) -> str:
    wanted = PLACEHOLDER.findall(template)
    if missing := [name for name in wanted if name not in secrets]:
        raise BadSetting("secrets", f"config.yaml asks for the secret {missing[0]}. Give it here.")
    if sum(len(secrets[name]) for name in wanted) > MAX_VALUE_BYTES:
        raise _config_error(
            f"With its secrets filled in, a value is over {MAX_VALUE_BYTES // KIB} KiB."
        )
    return PLACEHOLDER.sub(lambda found: secrets[found[1]], template)


def _with_runs_time_limit(
    section: dict[Any, Any], key: str, notices: list[str]
) -> dict[str, str | None]:
    """The pairs, without the file's own time limit, which an anchor often repeats in them."""
    pairs, limit = _pairs(section, key), _pairs(section, "env_vars").get("TIME_LIMIT_SECS")
    for name, value in pairs.items():
        repeats_it = "time" in name.lower() and name != "TIME_LIMIT_SECS" and value == limit
        if value and (name in TIME_LIMIT_OPTIONS or repeats_it):
            pairs[name] = TIME_LIMIT_PLACEHOLDER
            notices.append(f"{name[:100]} is set to each run's time limit, not {value[:20]}.")
    return pairs


def _pairs(section: dict[Any, Any], key: str) -> dict[str, str | None]:
    pairs = section.get(key) or {}
    if not isinstance(pairs, dict) or len(pairs) > MAX_PAIRS:
        raise _config_error(f"{key} must map up to {MAX_PAIRS} names to values.")
    return {
        _to_text(name): None if value is None else _to_text(value) for name, value in pairs.items()
    }


def _to_text(value: Any) -> str:
    try:
        if isinstance(value, dict | list):
            return json.dumps(value, default=str, separators=(",", ":"), ensure_ascii=False)
        return str(value)
    except (RecursionError, TypeError, ValueError):
        raise _config_error("A value cannot be written as text. Put it in quotes.") from None


def _replace_unprintable(text: str) -> str:
    """Replace NULs and lone surrogates, which YAML's escapes can spell and no database takes."""
    return "".join(each if each.isprintable() else "\N{REPLACEMENT CHARACTER}" for each in text)


def _config_error(message: str) -> BadSetting:
    return BadSetting("config", message)
