"""Wall time, CPU time and peak memory of whole processes."""

import json
import os
import subprocess
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Measurement:
    wall: float
    cpu: float
    peak_bytes: int
    reply: dict[str, Any]


def measure(command: Sequence[str]) -> Measurement:
    """Run a command that prints JSON. Linux counts this process's peak too, so keep it small."""
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as child:
        output = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
    wall = time.perf_counter() - start
    if not output:
        raise subprocess.CalledProcessError(child.returncode, command)
    cpu = usage.ru_utime + usage.ru_stime
    return Measurement(wall, cpu, usage.ru_maxrss * 1024, json.loads(output))


def fastest(commands: Mapping[str, Sequence[str]], repeats: int) -> dict[str, Measurement]:
    """Each command's fastest run. They take turns, so a busy spell does not fall on one alone."""
    rounds = [{name: measure(commands[name]) for name in commands} for _ in range(repeats)]
    return {name: min((r[name] for r in rounds), key=lambda run: run.wall) for name in commands}
