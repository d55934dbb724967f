"""The host's NVIDIA GPUs, through NVML."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pynvml

from graders.units import MIB

SHARED_DEVICES = ("/dev/nvidiactl", "/dev/nvidia-uvm", "/dev/nvidia-uvm-tools")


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
    memory_mb: float  # the sum


def working_gpus() -> list[Gpu]:
    """Those that answer and can be handed out whole. A host without a driver has none."""
    found = []
    for uuid, handle in _handles():
        with suppress(pynvml.NVMLError):
            if _is_split(handle):
                continue
            memory = pynvml.nvmlDeviceGetMemoryInfo(handle)  # fails once a GPU is off the bus
            name = pynvml.nvmlDeviceGetName(handle)
            found.append(Gpu(uuid, name, memory.total // MIB, _minor(handle)))
    return found


def gpu_load(uuids: Collection[str]) -> GpuLoad | None:
    percents, used = [], 0
    with suppress(DriverMismatch, pynvml.NVMLError):
        for uuid, handle in _handles():
            if uuid in uuids:
                percents.append(pynvml.nvmlDeviceGetUtilizationRates(handle).gpu)
                used += pynvml.nvmlDeviceGetMemoryInfo(handle).used
    return GpuLoad(sum(percents) / len(percents), used / MIB) if percents else None


def device_files(gpus: Collection[Gpu]) -> list[str]:
    """A container that is not given these by name loses its GPUs when systemd reloads."""
    own = [f"/dev/nvidia{gpu.minor}" for gpu in gpus if gpu.minor is not None]
    return [path for path in (*own, *SHARED_DEVICES) if gpus and Path(path).exists()]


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
