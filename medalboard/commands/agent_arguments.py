"""An agent's settings, as `agent push` and `try` both take them."""

import argparse
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from medalboard.env_files import parse_variables
from medalboard.errors import Refused
from medalboard.terminal import ask_secret, note
from medalboard.usage import PASSED_ON

if TYPE_CHECKING:
    from benchmark.sandbox.agent_settings import AgentSettings

FLAGS = {  # by the field that a refusal names
    "variables": "--env",
    "secrets": "--secret",
    "model_aliases": "--model-alias",
    "config": "--config",
    "config_id": "--config-id",
}


def add_agent_settings(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(**{PASSED_ON: []})
    group = parser.add_argument_group(
        "the agent's settings", "Whatever follows `--` is passed to the agent as its arguments."
    )
    group.add_argument(
        "-e", "--env", metavar="NAME=VALUE", type=_pair, action="append", help="a variable"
    )
    group.add_argument("--env-file", metavar="FILE", type=Path, help="variables, one on each line")
    group.add_argument(
        "--secret",
        metavar="NAME",
        type=_secret_name,
        action="append",
        help="a masked variable; its value comes from your environment, or a prompt",
    )
    group.add_argument(
        "--secrets-file", metavar="FILE", type=Path, help="NAME=VALUE lines; - is stdin"
    )
    group.add_argument(
        "--model-alias",
        metavar="ASKED=MODEL",
        type=_pair,
        action="append",
        help="serve MODEL when the agent asks for ASKED",
    )
    group.add_argument("--config", metavar="FILE", type=Path, help="MLE-bench's config.yaml")
    group.add_argument("--config-id", metavar="ID", default="", help="which of its agents")


def agent_settings(options: argparse.Namespace) -> "AgentSettings":
    """Checked by the site's own rules, so that a mistake shows before any long step."""
    from benchmark.sandbox.agent_settings import AgentSettings, BadSetting
    from benchmark.upstream.agent_config import MAX_CONFIG_BYTES, apply_config

    if options.config_id and not options.config:
        raise Refused("--config-id needs --config, the file that has this agent.")
    try:
        settings = AgentSettings(
            arguments=tuple(getattr(options, PASSED_ON)),
            variables=_pairs_in(options.env_file) | dict(options.env or []),
            secrets=_secrets(options),
            model_aliases=dict(options.model_alias or []),
        )
        settings.check()
        if options.config:
            with options.config.open("rb") as file:
                content = file.read(MAX_CONFIG_BYTES + 1)
            settings, notices = apply_config(content, options.config_id, settings)
            settings.check()
            for notice in notices:
                note(f"Notice: {notice}")
    except BadSetting as error:
        raise Refused(f"{FLAGS.get(error.field, error.field)}: {error}") from None
    return settings


def _pairs_in(path: Path | None) -> dict[str, str]:
    from benchmark.upstream.text_files import MAX_FILE_BYTES, decode_text, require_text

    if path is None:
        return {}
    if path == Path("-"):
        text = decode_text(sys.stdin.buffer.read(MAX_FILE_BYTES + 1), name="stdin")
        return parse_variables(text, source="stdin")
    return parse_variables(require_text(path), source=str(path))


def _secrets(options: argparse.Namespace) -> dict[str, str]:
    from_file = _pairs_in(options.secrets_file)
    if options.secrets_file and not from_file:  # as when the command before a pipe failed
        raise Refused("--secrets-file gave no secrets. Write one NAME=VALUE on each line.")
    return from_file | {name: _secret(name) for name in options.secret or []}


def _secret(name: str) -> str:
    if name in os.environ:
        return os.environ[name]
    if not sys.stdin.isatty():  # the name is not repeated: it may be the value, by mistake
        raise Refused("A --secret is not in your environment. Export it, or use --secrets-file.")
    return ask_secret(f"{name}: ")


def _pair(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError("needs an =")
    return name, value


def _secret_name(text: str) -> str:
    if "=" in text:
        raise argparse.ArgumentTypeError(
            "give the name alone, since other users can read a command line"
        )
    return text
