from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import StrEnum

from webapp.core.tasks.threads import run_in_thread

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


def start_check(
    check: Callable[[], Iterable[Finding]], remedy: str, *, seconds: float = SERVICE_SECONDS
) -> Callable[[], list[Finding]]:
    """Start a check, and return a function that waits for its findings.

    If the check fails or hangs, that is a finding too.
    """
    found: list[Finding] = []
    work = run_in_thread(lambda: found.extend(check()))
    outcome = run_in_thread(lambda: work.exception(timeout=seconds))

    def findings() -> list[Finding]:
        if outcome.exception():
            return [*found, fault(f"No answer within {seconds:g} seconds.", remedy)]
        if error := outcome.result():
            return [*found, fault(" ".join(str(error).split()) or repr(error), remedy)]
        return found

    return findings
