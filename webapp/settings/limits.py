"""Caps, quotas and allow-lists, for grading, vetting and review."""

from pathlib import Path

from graders.units import GIB
from webapp.settings import env
from webapp.settings.site import HOME

GRADING_MEMORY_BYTES = env.number("GRADING_MEMORY_GB", 16, least=1) * GIB
GRADING_SECONDS = env.number("GRADING_SECONDS", 900, least=1)
GRADER_LOCKS_DIR = HOME / "grader-locks"
VETTING_MEMORY_BYTES = env.number("VETTING_MEMORY_GB", 32, least=1) * GIB
APPROVALS = env.number("APPROVALS", 2, least=1)
RAW_DIRS = [HOME / "raw", *map(Path, env.items("RAW_DIRS"))]
if not all(folder.is_absolute() for folder in RAW_DIRS):
    raise ValueError("MEDALBOARD_RAW_DIRS must be absolute paths")
REGISTRIES = env.items("REGISTRIES")  # each a host or a host/prefix

DAILY_UPLOADS = env.number("DAILY_UPLOADS", 5)  # for each competition
STORAGE_BYTES = env.number("STORAGE_GB", 100) * GIB  # for each user

# The model that reads runs' logs and code for rule violations.
JUDGE_URL = env.text("JUDGE_URL")
JUDGE_MODEL = env.text("JUDGE_MODEL")
JUDGE_KEY = env.text("JUDGE_KEY")
JUDGE_CHUNK_CHARACTERS = env.number("JUDGE_CHUNK_CHARACTERS", 60_000, least=4000)
JUDGE_CHUNKS = env.number("JUDGE_CHUNKS", 40, least=1)  # for each run
if bool(JUDGE_URL) != bool(JUDGE_MODEL):
    raise ValueError("the judge needs both MEDALBOARD_JUDGE_URL and MEDALBOARD_JUDGE_MODEL")
