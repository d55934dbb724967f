"""The agent contract: where an agent finds and leaves its files, and what it is told."""

import json
from collections.abc import Mapping
from enum import StrEnum
from itertools import pairwise
from os.path import normpath
from pathlib import Path, PurePosixPath
from string import Template

from benchmark.sandbox.access import GATEWAY_URL, Network, gateway_environment
from benchmark.sandbox.job import Job, SubmissionStatus
from benchmark.sandbox.sidecar import protocol
from benchmark.sandbox.workspace import Workspace
from graders.limits import MAX_SUBMISSION_BYTES
from graders.units import describe_bytes

START_SCRIPT = "/home/agent/start.sh"
DATA_DIR = "/home/data"
SUBMISSION = "/home/submission/submission.csv"
KEPT_FOLDERS = ["/home/logs", "/home/code"]
INSTRUCTIONS = Path(__file__).with_name("instructions.txt")
GIVEN_FILES = Path(__file__).with_name("files")
STEP_LIMIT = 500  # the paper's
NETWORK_VARIABLE = "MEDALBOARD_NETWORK"
OBFUSCATED_ID = "task"
MAX_GRACE_SECONDS = 300
TIME_LIMIT_PLACEHOLDER = "${TIME_LIMIT_SECS}"
# Options of upstream's AIDE and MLAB, in seconds, which they repeat to their models.
TIME_LIMIT_OPTIONS = ("agent.time_limit", "max-time")
CAPPED_OPTIONS = (*TIME_LIMIT_OPTIONS, "exec.timeout")
# Without these, model clients try to reach their makers, and an honest run is flagged for it.
QUIET_CLIENTS = {
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
}
# Codex reads no variable for its address, and Gemini CLI refuses one until a sign-in is chosen.
CLIENT_SETTINGS = {
    ".codex/config.toml": (
        f'openai_base_url = "{GATEWAY_URL}/v1"\ncheck_for_update_on_startup = false\n'
        "analytics.enabled = false\nfeatures.plugins = false\n"
    ),
    ".gemini/settings.json": json.dumps(
        {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": False},
        }
    ),
}
SUBMISSION_PROBLEMS = {
    SubmissionStatus.MISSING: f"The agent left no file at {SUBMISSION}.",
    SubmissionStatus.IRREGULAR: (f"{SUBMISSION} is not a regular file. Links are not followed."),
    SubmissionStatus.TOO_LARGE: (f"{SUBMISSION} is over {describe_bytes(MAX_SUBMISSION_BYTES)}."),
}
DOWNLOADS = {
    Network.MIRROR: """
DOWNLOADS
- There is no internet, but a mirror serves Python packages to pip and uv, and pretrained
  models from well-known publishers to Hugging Face's libraries and timm. It has no data sets.
""",
    Network.OPEN: """
DOWNLOADS
- You can reach the internet through the proxy in HTTPS_PROXY, so you can install packages
  and download pretrained models.
""",
}


class InstructionsSource(StrEnum):
    """Whose /home/instructions.txt an agent gets, in order of preference."""

    IMAGE = "image"
    UPSTREAM = "upstream"
    MEDALBOARD = "medalboard"


INSTRUCTIONS_SOURCES = {
    InstructionsSource.IMAGE.value: "The image's own",
    InstructionsSource.UPSTREAM.value: "MLE-bench's",
    InstructionsSource.MEDALBOARD.value: "Medalboard's",
}


def grace_seconds(time_limit_s: float) -> float:
    """How long past the deadline an agent may still copy out its logs and code."""
    return min(time_limit_s / 10, MAX_GRACE_SECONDS)


def own_instructions_name(job: Job) -> str | None:
    """The file in an image's /home that is its prompt for this job. Upstream's images have both."""
    if not job.keeps_own_instructions:
        return None
    return "instructions_obfuscated.txt" if job.is_obfuscated else protocol.INSTRUCTIONS


def instructions(job: Job) -> str:
    """The prompt for an image that has none of its own."""
    return job.upstream_instructions or Template(INSTRUCTIONS.read_text()).substitute(
        article="a" if job.network in DOWNLOADS else "an offline",
        style="" if job.is_obfuscated else " in the style of a Kaggle competition",
        downloads=DOWNLOADS.get(job.network, ""),
    )


def instructions_source(job: Job, workspace: Workspace) -> InstructionsSource:
    """Whose instructions a launched sandbox has."""
    if workspace.read(protocol.KEPT_INSTRUCTIONS) is not None:
        return InstructionsSource.IMAGE
    if job.upstream_instructions:
        return InstructionsSource.UPSTREAM
    return InstructionsSource.MEDALBOARD


def task_environment(*, competition_id: str, seed: int, time_limit_s: int) -> dict[str, str]:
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


def job_arguments(job: Job) -> list[str]:
    """Its arguments, made to agree with its time limit."""
    limit, words = job.limits.time_limit_s, []
    for previous, word in pairwise(("", *job.arguments)):
        name, equals, value = word.rpartition("=")
        is_capped = (name if equals else previous).removeprefix("--") in CAPPED_OPTIONS
        if is_capped and value.isdecimal() and int(value) > limit:
            words.append(f"{name}{equals}{limit}")
        else:
            words.append(word.replace(TIME_LIMIT_PLACEHOLDER, str(limit)))
    return words


def client_settings(job: Job, environment: Mapping[str, str]) -> dict[str, str]:
    """Files for an image that lacks them, by their paths under /home."""
    home = PurePosixPath(normpath(environment["HOME"]))
    if job.network == Network.OFFLINE or not home.is_relative_to("/home"):
        return {}
    return {str(home.relative_to("/home") / name): text for name, text in CLIENT_SETTINGS.items()}


def job_environment(job: Job, defaults: Mapping[str, str]) -> dict[str, str]:
    """All of an agent's variables. Its owner's override the defaults, and ours override both."""
    ours = task_environment(
        competition_id=OBFUSCATED_ID if job.is_obfuscated else job.competition_id,
        seed=job.seed,
        time_limit_s=job.limits.time_limit_s,
    )
    quiet = {} if job.network == Network.OPEN else QUIET_CLIENTS
    defaults = {"STEP_LIMIT": ours.pop("STEP_LIMIT"), **quiet, **defaults}
    ours[NETWORK_VARIABLE] = str(job.network)
    # CUDA images ask for every GPU, and get them where NVIDIA's runtime is the default.
    ours["NVIDIA_VISIBLE_DEVICES"] = ",".join(gpu.uuid for gpu in job.gpus) or "void"
    limit = ours["TIME_LIMIT_SECS"]
    own = {name: limit if v == TIME_LIMIT_PLACEHOLDER else v for name, v in job.variables.items()}
    return {**defaults, **own, **gateway_environment(job.network), **ours}
