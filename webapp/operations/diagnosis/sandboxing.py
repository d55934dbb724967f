"""Whether this host can run agents. It needs no site, and none of Django's settings."""

import re
import secrets
from collections.abc import Iterator, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmark.executors.base import smoke_run
from benchmark.executors.docker.executor import PING_SECONDS, connect
from benchmark.sandbox.errors import BadImage, ExecutorUnavailable, SandboxFault
from benchmark.sandbox.gpus import DriverMismatch, Gpu, working_gpus
from benchmark.sandbox.job import Job, Limits
from graders import Grader
from graders.units import GIB
from webapp.operations.diagnosis.findings import Finding, fault, ok, skipped, warning

OLDEST_ENGINE = (20, 10)
LOW_DISK_BYTES = 10 * GIB
SANDBOX_SECONDS = 120
LIMITS = {"MemoryLimit": "memory", "CpuCfsQuota": "CPUs", "PidsLimit": "processes"}
START_ENGINE = "Start Docker, add this user to the group `docker`, or set DOCKER_HOST."
INSTALL_TOOLKIT = (
    "Install NVIDIA's container toolkit, run `nvidia-ctk runtime configure --runtime=docker`, "
    "and restart Docker."
)
# It proves that an agent's user can read the data, and write where it must.
PROGRAM = "open('/home/submission/x', 'w'); print(open('/home/data/word').read())"


def check_engine(*, runtime: str, is_needed: bool) -> Iterator[Finding]:
    try:
        with connect(Path(), timeout=PING_SECONDS) as executor:
            info, host = executor.client.info(), executor.capacity()
    except ExecutorUnavailable as error:
        message = f"No Docker engine: {error}."
        yield fault(message, START_ENGINE) if is_needed else skipped(f"{message} Workers need one.")
        return
    yield ok(
        f"Docker {info['ServerVersion']} with {runtime or info['DefaultRuntime']}: "
        f"{host.cpus} CPUs, "
        f"{host.memory_bytes / GIB:.0f} GiB of memory, {host.free_disk_bytes / GIB:.0f} GiB free."
    )
    yield from judge_engine(info, runtime)
    if host.free_disk_bytes < LOW_DISK_BYTES:
        yield warning(
            f"{info['DockerRootDir']} is short of room for images and what agents write.",
            "Free some, or give Docker another `data-root`.",
        )


def judge_engine(info: Mapping[str, Any], runtime: str) -> Iterator[Finding]:
    if tuple(map(int, re.findall(r"\d+", info["ServerVersion"])[:2])) < OLDEST_ENGINE:
        yield fault("This engine is too old.", "Install Docker Engine 20.10 or newer.")
    if unenforced := [what for key, what in LIMITS.items() if not info.get(key)]:
        yield fault(
            f"It cannot limit an agent's {' or '.join(unenforced)}.",
            "Enable the memory, cpu and pids cgroup controllers. Delegate them to a rootless one.",
        )
    elif not info.get("SwapLimit"):
        yield warning(
            "It cannot limit swap, so an agent could pass its memory limit.",
            "Turn swap off, or boot with swapaccount=1.",
        )
    if runtime and runtime not in info["Runtimes"]:
        yield fault(
            f"It has no runtime named {runtime}.",
            f"Install it, or set MEDALBOARD_RUNTIME to one of {', '.join(info['Runtimes'])}.",
        )


def check_sandbox(*, runtime: str, scratch: Path) -> Iterator[Finding]:
    if problem := _start_sandbox(runtime, scratch, ()):
        remedy = f"The engine must run on this host, and see {scratch} under the same path."
        yield fault(f"A sandbox does not start. {problem}", remedy)
    else:
        yield ok("A sandbox started under its limits, and read its data.")


def check_gpus(*, runtime: str, scratch: Path, can_start: bool) -> Iterator[Finding]:
    try:
        gpus = working_gpus()
    except DriverMismatch as error:
        yield fault(str(error), "Reboot this host.")
        return
    if not gpus:
        if any(Path("/dev").glob("nvidia[0-9]*")):
            remedy = "See what `nvidia-smi` says. A GPU that MIG has split is not handed out."
            yield warning("This host has NVIDIA devices, but none can be used.", remedy)
        else:
            yield ok("None, so it can take only tracks without GPUs.")
        return
    yield ok(", ".join(gpu.name for gpu in gpus) + ".")
    if can_start and (problem := _start_sandbox(runtime, scratch, (gpus[0],))):
        yield fault(f"A sandbox cannot be given a GPU. {problem}", INSTALL_TOOLKIT)
    elif can_start:
        yield ok("The engine gave a sandbox one of them.")


def _start_sandbox(runtime: str, scratch: Path, gpus: tuple[Gpu, ...]) -> str:
    """What went wrong, if anything."""
    word = secrets.token_hex(8)
    try:
        with (
            TemporaryDirectory(dir=scratch) as folder,
            connect(Path(folder, "s"), runtime=runtime, timeout=SANDBOX_SECONDS) as executor,
            executor.python_image(PROGRAM) as image,
        ):
            data = Path(folder, "data")
            data.mkdir()
            (data / "word").write_text(word)
            for path in (data, data / "word"):
                path.chmod(0o755)
            job = Job(
                image=image,
                arguments=(),
                competition_id="doctor",
                seed=1,
                limits=Limits(1, GIB // 4, GIB, GIB // 16, pids=64, time_limit_s=30),
                public_dir=data,
                grader=Grader.from_dict({"key": ["id"], "targets": ["y"], "metric": "mae"}),
                answers=data / "none",
                gpus=gpus,
            )
            log = smoke_run(executor.sandbox(f"medalboard-doctor-{word}"), job)
    except (BadImage, ExecutorUnavailable, SandboxFault) as error:
        return str(error)
    return "" if log.strip() == word else f"It printed: {log.strip()[-300:]}"
