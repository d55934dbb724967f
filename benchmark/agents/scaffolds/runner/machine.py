"""What the model's code has to work with."""

import json
import math
import os
import re
import subprocess
from pathlib import Path

CGROUP = Path("/sys/fs/cgroup")
ML_PACKAGES = Path("/opt/requirements/ml.in")
GPU_QUERY = ["nvidia-smi", "--query-gpu=name,memory.total", "--format=csv,noheader"]
THREAD_COUNTS = ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "POLARS_MAX_THREADS"]
NO_DOWNLOADS = "There is no internet, so packages and pretrained weights cannot be downloaded."
DOWNLOADS = {
    "allowlist": (
        "A few hosts can be reached, through the proxy in HTTPS_PROXY. Other downloads fail."
    ),
    "mirror": (
        "There is no internet, but a mirror serves packages and pretrained weights: `pip install`, "
        "`timm.create_model(..., pretrained=True)` and `from_pretrained(...)` work, for models "
        "from well-known publishers. It has no data sets."
    ),
    "open": (
        "The internet can be reached, through the proxy in HTTPS_PROXY, so you can `pip install` "
        "packages and download pretrained weights."
    ),
}


def network() -> str:
    """The track's network policy."""
    return os.environ.get("MEDALBOARD_NETWORK", "models")


def prepare_environment(seed: int) -> None:
    """Set the variables that the model's code inherits, unless the agent's owner has."""
    # A container sees every core of its host, whatever its quota, and surplus threads only wait.
    defaults = dict.fromkeys(THREAD_COUNTS, str(_cpus()))
    defaults["PYTHONHASHSEED"] = str(seed % 2**32)
    if network() not in DOWNLOADS:
        defaults["HF_HUB_OFFLINE"] = "1"
    for name, value in defaults.items():
        os.environ.setdefault(name, value)


def describe(seed: int) -> list[str]:
    """Describe the machine in sentences for the prompt."""
    gpus = "; ".join(_command_output(GPU_QUERY).splitlines())
    return [
        f"The machine has {_cpus()} CPU cores, {_memory_bytes() / 2**30:.1f} GiB of memory and "
        + (f"these GPUs: {gpus}." if gpus else "no GPU."),
        f"These packages are installed for `python3`: {', '.join(_packages())}.",
        DOWNLOADS.get(network(), NO_DOWNLOADS),
        f"Use {seed} as the random seed.",
    ]


def _cpus() -> int:
    cores = len(os.sched_getaffinity(0))
    quota = _read_cgroup_numbers("cpu.max") or _read_cgroup_numbers(
        "cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"
    )
    return min(cores, math.ceil(quota[0] / quota[1])) if quota else cores


def _memory_bytes() -> int:
    physical = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return min(
        [
            physical,
            *_read_cgroup_numbers("memory.max"),
            *_read_cgroup_numbers("memory/memory.limit_in_bytes"),
        ]
    )


def _read_cgroup_numbers(*files: str) -> list[int]:
    """The files' numbers, or none if there is no limit or cgroups are of the other version."""
    try:
        words = [word for file in files for word in (CGROUP / file).read_text().split()]
    except OSError:
        return []
    return [int(word) for word in words] if all(map(str.isdecimal, words)) else []


def _packages() -> list[str]:
    wanted = set(re.findall(r"^[\w.-]+", ML_PACKAGES.read_text().lower(), re.MULTILINE))
    listed = _command_output(
        ["python3", "-m", "pip", "list", "--format=json", "--disable-pip-version-check"]
    )
    return [
        f"{package['name']} {package['version']}"
        for package in json.loads(listed or "[]")
        if package["name"].lower().replace("_", "-") in wanted
    ]


def _command_output(command: list[str]) -> str:
    try:
        return subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL, timeout=60)
    except (OSError, subprocess.SubprocessError):
        return ""
