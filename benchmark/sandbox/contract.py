"""The agent contract: how an image starts, as whom, and what it is told."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from string import Template

from docker.models.containers import Container

from benchmark.sandbox import container_files
from benchmark.sandbox.errors import BadImage
from graders.units import MIB

START_SCRIPT = "/home/agent/start.sh"
DATA_DIR = "/home/data"
SUBMISSION = "/home/submission/submission.csv"
KEPT_FOLDERS = ["/home/logs", "/home/code"]
INSTRUCTIONS = Path(__file__).with_name("instructions.txt")
GIVEN_FILES = Path(__file__).with_name("files")
DEFAULT_UID = 1000
MAX_UID = 2**31 - 1
DEFAULT_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
MAX_PATH_FOLDERS = 50
MAX_PASSWD_BYTES = MIB
STEP_LIMIT = 500  # the paper's
OBFUSCATED_ID = "task"
MAX_GRACE_SECONDS = 300


@dataclass(frozen=True)
class Startup:
    command: list[str]
    uid: int
    gid: int
    workdir: str
    environment: dict[str, str]


def grace_seconds(time_limit_s: float) -> float:
    """How long past the deadline an agent may still copy out its logs and code."""
    return min(time_limit_s / 10, MAX_GRACE_SECONDS)


def instructions(*, obfuscated: bool) -> str:
    style = "" if obfuscated else " in the style of a Kaggle competition"
    return Template(INSTRUCTIONS.read_text()).substitute(style=style)


def environment(*, competition_id: str, seed: int, time_limit_s: int) -> dict[str, str]:
    return {
        "COMPETITION_ID": competition_id,
        "SEED": str(seed),
        "TIME_LIMIT_SECS": str(time_limit_s),
        "STEP_LIMIT": str(STEP_LIMIT),
        "AGENT_DIR": "/home/agent",
        "CODE_DIR": "/home/code",
        "LOGS_DIR": "/home/logs",
        "SUBMISSION_DIR": "/home/submission",
    }


def read_startup(probe: Container, arguments: Sequence[str]) -> Startup:
    """Work out how to start an image, from a container of it that never runs."""
    assert probe.image is not None
    config = probe.image.attrs.get("Config") or {}
    image_environment = dict(item.partition("=")[::2] for item in config.get("Env") or [])

    if container_files.exists(probe, START_SCRIPT):
        folders = image_environment.get("PATH", DEFAULT_PATH).split(":")[:MAX_PATH_FOLDERS]
        has_bash = any(container_files.exists(probe, f"{folder}/bash") for folder in folders)
        command = ["bash" if has_bash else "sh", START_SCRIPT]
    else:
        command = [*(config.get("Entrypoint") or []), *(config.get("Cmd") or [])]
    if not command:
        raise BadImage(f"The image has no {START_SCRIPT}, no entrypoint and no command.")

    uid, gid = _nonroot_ids(probe) or (DEFAULT_UID, DEFAULT_UID)
    # Without these, libraries look the uid up in /etc/passwd and fail, or write to /.
    defaults = {"HOME": "/home", "USER": "nonroot"}
    return Startup(
        command=[*command, *arguments],
        uid=uid,
        gid=gid,
        workdir=config.get("WorkingDir") or "/home",
        environment={name: image_environment.get(name, value) for name, value in defaults.items()},
    )


def _nonroot_ids(probe: Container) -> tuple[int, int] | None:
    passwd = io.BytesIO()
    try:
        container_files.copy_file(probe, "/etc/passwd", passwd, max_bytes=MAX_PASSWD_BYTES)
        for line in passwd.getvalue().splitlines():
            if line.startswith(b"nonroot:"):
                uid, gid = map(int, line.split(b":")[2:4])
                if 0 < uid <= MAX_UID:  # an image can give the name to root
                    return uid, gid if 0 < gid <= MAX_UID else uid
    except (container_files.UnusableFile, ValueError):
        pass
    return None
