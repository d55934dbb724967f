"""How each CLI is set up to work unattended through the gateway, and how its events are read.

The sandbox is their sandbox, so their own is off and nothing asks for approval. Their updates and
telemetry are off too, since a site flags a run that tries to reach the network directly.
"""

import argparse
import json
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path
from typing import Any

from .. import contract, machine

PROGRAMS = Path("/opt/cli/node_modules/.bin")
HTTP_STATUS = re.compile(r"(?<![\w.:-])[45]\d\d\b")


class Kind(Enum):
    SESSION = auto()  # the text is its id, by which it can be resumed
    MESSAGE = auto()
    TOOL_CALL = auto()
    TOOL_RESULT = auto()
    FAILURE = auto()  # of the whole turn


@dataclass(frozen=True)
class Event:
    kind: Kind
    text: str


class Cli(ABC):
    def __init__(self, run: contract.Run, options: argparse.Namespace) -> None:
        self.model: str = options.model
        self.effort: str | None = options.reasoning_effort
        self.extra: list[str] = options.extra
        self.seconds = int(run.seconds)
        self.has_web = machine.network() == "open"

    @abstractmethod
    def configure(self) -> dict[str, str]:
        """Write its settings, and return its variables. The agent's owner may override those."""

    @abstractmethod
    def command(self, session: str | None) -> list[str]:
        """One turn, which reads its message from stdin and prints a JSON object on each line."""

    @abstractmethod
    def read(self, line: dict[str, Any]) -> Iterator[Event]:
        """What one of those objects tells us."""

    def http_status(self, failure: str, exit_code: int) -> int | None:
        """Of the call that failed a turn, if the CLI gives it away."""
        return int(found[0]) if (found := HTTP_STATUS.search(failure)) else None


class Codex(Cli):
    def configure(self) -> dict[str, str]:
        provider = "model_providers.gateway"
        settings = {
            "model": self.model,
            "model_reasoning_effort": self.effort,
            "model_provider": "gateway",
            f"{provider}.name": "Medalboard",
            f"{provider}.base_url": os.environ["OPENAI_BASE_URL"],
            f"{provider}.env_key": "OPENAI_API_KEY",
            f"{provider}.stream_idle_timeout_ms": 1000 * contract.CALL_TIMEOUT_S,
            "approval_policy": "never",
            "sandbox_mode": "danger-full-access",
            "web_search": "live" if self.has_web else "disabled",
            "check_for_update_on_startup": False,
            "analytics.enabled": False,
            "features.plugins": False,
        }
        lines = [f"{name} = {json.dumps(v)}\n" for name, v in settings.items() if v is not None]
        _write_settings(".codex/config.toml", "".join(lines))
        return {}

    def command(self, session: str | None) -> list[str]:
        resume = ["resume", session] if session else []
        flags = ["--json", "--skip-git-repo-check"]
        return [str(PROGRAMS / "codex"), "exec", *flags, *self.extra, *resume, "-"]

    def read(self, line: dict[str, Any]) -> Iterator[Event]:
        match line:
            case {"type": "thread.started", "thread_id": session}:
                yield Event(Kind.SESSION, session)
            case {"type": "item.started", "item": {"command": command}}:
                yield Event(Kind.TOOL_CALL, command)
            case {"type": "item.completed", "item": {"aggregated_output": output}}:
                yield Event(Kind.TOOL_RESULT, output)
            case {"type": "item.completed", "item": {"type": "file_change", "changes": changes}}:
                yield Event(Kind.TOOL_RESULT, json.dumps(changes))
            case {"type": "item.completed", "item": {"text": text} | {"message": text}}:
                yield Event(Kind.MESSAGE, text)
            case {"type": "error", "message": text}:
                yield Event(Kind.MESSAGE, text)
            case {"type": "turn.failed", "error": {"message": text}}:
                yield Event(Kind.FAILURE, text)


class ClaudeCode(Cli):
    def configure(self) -> dict[str, str]:
        # It would ask for other models for side work and subagents, which the site may not list.
        sizes = ("HAIKU", "SONNET", "OPUS")
        return {
            **{f"ANTHROPIC_DEFAULT_{size}_MODEL": self.model for size in sizes},
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "API_TIMEOUT_MS": str(1000 * contract.CALL_TIMEOUT_S),
            "BASH_MAX_TIMEOUT_MS": str(1000 * self.seconds),  # 10 minutes is too short to train
        }

    def command(self, session: str | None) -> list[str]:
        return [
            str(PROGRAMS / "claude"),
            *("--print", "--verbose", "--output-format=stream-json"),
            *("--dangerously-skip-permissions", f"--model={self.model}"),
            *([f"--effort={self.effort}"] if self.effort else []),
            *([] if self.has_web else ["--disallowed-tools=WebSearch,WebFetch"]),
            *([f"--resume={session}"] if session else []),
            *self.extra,
        ]

    def read(self, line: dict[str, Any]) -> Iterator[Event]:
        match line:
            case {"type": "system", "subtype": "init", "session_id": session}:
                yield Event(Kind.SESSION, session)
            case {"type": "result", "is_error": True}:
                yield Event(
                    Kind.FAILURE, f"{line.get('api_error_status') or ''} {line.get('result')}"
                )
            case {"type": "assistant" | "user", "message": {"content": list(blocks)}}:
                for block in blocks:
                    match block:
                        case {"type": "text", "text": text}:
                            yield Event(Kind.MESSAGE, text)
                        case {"type": "tool_use", "name": name, "input": given}:
                            yield Event(Kind.TOOL_CALL, f"{name} {json.dumps(given)}")
                        case {"type": "tool_result"}:
                            yield Event(Kind.TOOL_RESULT, str(block.get("content", "")))


class GeminiCli(Cli):
    _said = ""  # its messages arrive in pieces

    def configure(self) -> dict[str, str]:
        # It would ask for other models to summarise the history, which the site may not list.
        overrides: list[Any] = [
            {"match": {"overrideScope": "core"}, "modelConfig": {"model": self.model}}
        ]
        if self.effort:
            thinking = {"thinkingConfig": {"thinkingLevel": self.effort.upper()}}
            config = {"generateContentConfig": thinking}
            overrides.append({"match": {"model": "chat-base"}, "modelConfig": config})
        settings = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
            "privacy": {"usageStatisticsEnabled": False},
            "model": {"requestTimeoutMs": 1000 * contract.CALL_TIMEOUT_S},
            # Otherwise it replaces the model that was asked for with a newer one.
            "experimental": {"dynamicModelConfiguration": True},
            "modelConfigs": {
                "modelIdResolutions": {self.model: {"default": self.model, "contexts": []}},
                "customOverrides": overrides,
            },
            "context": {"includeDirectories": [str(contract.DATA), str(contract.SCRATCH)]},
            "tools": {
                "exclude": [] if self.has_web else ["google_web_search", "web_fetch"],
                "shell": {"inactivityTimeout": self.seconds},  # training can be silent for long
            },
        }
        _write_settings(".gemini/settings.json", json.dumps(settings))
        return {}

    def command(self, session: str | None) -> list[str]:
        return [
            str(PROGRAMS / "gemini"),
            *("--output-format=stream-json", "--yolo", "--skip-trust", f"--model={self.model}"),
            *([f"--resume={session}"] if session else []),
            *self.extra,
        ]

    def read(self, line: dict[str, Any]) -> Iterator[Event]:
        if self._said and line.get("type") != "message":
            yield Event(Kind.MESSAGE, self._said)
            self._said = ""
        match line:
            case {"type": "init", "session_id": session}:
                yield Event(Kind.SESSION, session)
            case {"type": "message", "role": "assistant", "content": text}:
                self._said += text
            case {"type": "tool_use", "tool_name": name, "parameters": given}:
                yield Event(Kind.TOOL_CALL, f"{name} {json.dumps(given)}")
            case {"type": "tool_result"}:
                yield Event(Kind.TOOL_RESULT, str(line.get("output") or line.get("error") or ""))
            case {"type": "error", "message": text}:
                yield Event(Kind.MESSAGE, text)
            case {"type": "result", "status": "error"}:
                yield Event(Kind.FAILURE, str(line.get("error", {}).get("message", "")))

    def http_status(self, failure: str, exit_code: int) -> int | None:
        """It exits with the status, of which an exit code keeps the low byte."""
        return status if (status := 256 + exit_code) >= 400 else None


def _write_settings(name: str, text: str) -> None:
    path = Path.home() / name
    path.parent.mkdir(exist_ok=True)
    path.write_text(text, encoding="utf-8")


CLIS: dict[str, type[Cli]] = {"codex": Codex, "claude": ClaudeCode, "gemini": GeminiCli}
DEFAULT_CLIS = {"chat": "codex", "anthropic": "claude", "gemini": "gemini"}
