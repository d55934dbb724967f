"""The host's NVIDIA GPUs, through NVML."""

import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import psutil
import pynvml

from graders.units import MIB

SHARED_DEVICES = ("/dev/nvidiactl", "/dev/nvidia-uvm", "/dev/nvidia-uvm-tools")
# How a virtual GPU's name ends, in words: its gigabytes and its series, as in A10-4Q.
VGPU_PROFILE = re.compile(r"\b\d+[abcq](me|nome|meall|gfx)?$")
# The virtual GPUs that have a whole card to themselves. The paper's machine has an A10-24Q.
WHOLE_VGPU = re.compile(
    r"\b(a10 24|a30 24|a40 48|a100x? 40|a100dx? 80|h100(xm)? 80|h100x?l 94|h200x? 141"
    r"|l4 24|l40s? 48|t4 16)[cq]$"
)


class DriverMismatch(Exception):
    """The driver was upgraded under a running kernel, so nothing is known of the GPUs."""


@dataclass(frozen=True)
class Gpu:
    uuid: str
    name: str
    memory_mb: int
    minor: int | None = None  # of /dev/nvidiaN


@dataclass(frozen=True)
class GpuLoad:
    percent: float  # the mean over the GPUs
    memory_mb: float | None  # the sum; unknown where it is the host's memory


@lru_cache(maxsize=1024)
def is_model(name: str, model: str) -> bool:
    """Whether a GPU of this name counts as the model, which is whole words of a name.

    An A100 is no A10, but AWS's A10G is. A slice of a card counts only as its own profile.
    """
    name, model = _words(name), _words(model)
    if VGPU_PROFILE.search(name) and not VGPU_PROFILE.search(model):
        whole = WHOLE_VGPU.search(name)
        name = "nvidia " + re.sub(r"[dlmx]* (\d+)$", r" \1gb", whole[1]) if whole else ""
    names = (name, name.replace("a10g", "a10"))
    return not model or any(f" {model} " in f" {each} " for each in names)


def working_gpus() -> list[Gpu]:
    """Those that answer and can be handed out whole. A host without a driver has none."""
    found = []
    for uuid, handle in _handles():
        with suppress(pynvml.NVMLError):
            if _is_split(handle):
                continue
            memory = _own_memory(handle) or psutil.virtual_memory()
            name = pynvml.nvmlDeviceGetName(handle)
            found.append(Gpu(uuid, name, memory.total // MIB, _minor(handle)))
    return found


def gpu_load(uuids: Collection[str]) -> GpuLoad | None:
    percents, memories = [], []
    with suppress(DriverMismatch, pynvml.NVMLError):
        for uuid, handle in _handles():
            if uuid in uuids:
                percents.append(pynvml.nvmlDeviceGetUtilizationRates(handle).gpu)
                memories.append(_own_memory(handle))
    used_mb = sum(memory.used for memory in memories) / MIB if all(memories) else None
    return GpuLoad(sum(percents) / len(percents), used_mb) if percents else None


def device_files(gpus: Collection[Gpu]) -> list[str]:
    """A container that is not given these by name loses its GPUs when systemd reloads."""
    own = [f"/dev/nvidia{gpu.minor}" for gpu in gpus if gpu.minor is not None]
    return [path for path in (*own, *SHARED_DEVICES) if gpus and Path(path).exists()]


def _words(name: str) -> str:
    return " ".join(re.findall(r"[a-z0-9]+", name.lower()))


def _handles() -> Iterator[tuple[str, Any]]:
    with suppress(pynvml.NVMLError), _nvml():
        for index in range(pynvml.nvmlDeviceGetCount()):
            try:
                handle = pynvml.nvmlDeviceGetHandleByIndex(index)
                uuid = pynvml.nvmlDeviceGetUUID(handle)
            except pynvml.NVMLError:
                continue
            yield uuid, handle


@contextmanager
def _nvml() -> Iterator[None]:
    try:
        pynvml.nvmlInit()  # NVML counts its users, so threads may overlap
    except pynvml.NVMLError_LibRmVersionMismatch:
        raise DriverMismatch("Its NVIDIA driver was upgraded, and needs a reboot.") from None
    try:
        yield
    finally:
        pynvml.nvmlShutdown()


def _own_memory(handle: Any) -> Any:
    """None for a GPU that shares the host's, as on a DGX Spark. It raises for a lost GPU."""
    try:
        memory = pynvml.nvmlDeviceGetMemoryInfo(handle)
    except pynvml.NVMLError_NotSupported:
        return None
    return memory if memory.total else None


def _is_split(handle: Any) -> bool:
    try:
        current, _pending = pynvml.nvmlDeviceGetMigMode(handle)
    except pynvml.NVMLError:  # most GPUs have no MIG
        return False
    return bool(current == pynvml.NVML_DEVICE_MIG_ENABLE)


def _minor(handle: Any) -> int | None:
    try:
        return int(pynvml.nvmlDeviceGetMinorNumber(handle))
    except pynvml.NVMLError:  # under WSL
        return None
