"""The agent contract: where an agent finds and leaves its files, and what it is told."""

from collections.abc import Mapping
from pathlib import Path
from string import Template

from benchmark.sandbox.access import gateway_environment
from benchmark.sandbox.job import Job, SubmissionStatus
from graders.limits import MAX_SUBMISSION_BYTES
from graders.units import describe_bytes

START_SCRIPT = "/home/agent/start.sh"
DATA_DIR = "/home/data"
SUBMISSION = "/home/submission/submission.csv"
KEPT_FOLDERS = ["/home/logs", "/home/code"]
INSTRUCTIONS = Path(__file__).with_name("instructions.txt")
GIVEN_FILES = Path(__file__).with_name("files")
STEP_LIMIT = 500  # the paper's
OBFUSCATED_ID = "task"
MAX_GRACE_SECONDS = 300
SUBMISSION_PROBLEMS = {
    SubmissionStatus.MISSING: f"The agent left no file at {SUBMISSION}.",
    SubmissionStatus.IRREGULAR: (f"{SUBMISSION} is not a regular file. Links are not followed."),
    SubmissionStatus.TOO_LARGE: (f"{SUBMISSION} is over {describe_bytes(MAX_SUBMISSION_BYTES)}."),
}


def grace_seconds(time_limit_s: float) -> float:
    """How long past the deadline an agent may still copy out its logs and code."""
    return min(time_limit_s / 10, MAX_GRACE_SECONDS)


def instructions(*, obfuscated: bool) -> str:
    style = "" if obfuscated else " in the style of a Kaggle competition"
    return Template(INSTRUCTIONS.read_text()).substitute(style=style)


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


def job_environment(job: Job, defaults: Mapping[str, str]) -> dict[str, str]:
    """All of an agent's variables. Its owner's override the defaults, and ours override both."""
    ours = task_environment(
        competition_id=OBFUSCATED_ID if job.is_obfuscated else job.competition_id,
        seed=job.seed,
        time_limit_s=job.limits.time_limit_s,
    )
    defaults = {"STEP_LIMIT": ours.pop("STEP_LIMIT"), **defaults}
    # CUDA images ask for every GPU, and get them where NVIDIA's runtime is the default.
    ours["NVIDIA_VISIBLE_DEVICES"] = ",".join(gpu.uuid for gpu in job.gpus) or "void"
    return {**defaults, **job.variables, **gateway_environment(job.network), **ours}
