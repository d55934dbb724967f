from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import StrEnum

from webapp.operations.patience import in_background

SERVICE_SECONDS = 15


class Level(StrEnum):
    OK = "ok"
    SKIPPED = "skipped"
    WARNING = "warning"
    FAULT = "fault"


@dataclass(frozen=True)
class Finding:
    level: Level
    message: str
    remedy: str = ""


def ok(message: str) -> Finding:
    return Finding(Level.OK, message)


def skipped(why: str) -> Finding:
    return Finding(Level.SKIPPED, why)


def warning(message: str, remedy: str) -> Finding:
    return Finding(Level.WARNING, message, remedy)


def fault(message: str, remedy: str) -> Finding:
    return Finding(Level.FAULT, message, remedy)


def begin(
    check: Callable[[], Iterable[Finding]], remedy: str, *, seconds: float = SERVICE_SECONDS
) -> Callable[[], list[Finding]]:
    """Start a check, and give what waits for its findings. If it fails or hangs, that is one."""
    found: list[Finding] = []
    work = in_background(lambda: found.extend(check()))
    outcome = in_background(lambda: work.exception(timeout=seconds))

    def findings() -> list[Finding]:
        if outcome.exception():
            return [*found, fault(f"No answer within {seconds:g} seconds.", remedy)]
        if error := outcome.result():
            return [*found, fault(" ".join(str(error).split()) or repr(error), remedy)]
        return found

    return findings
