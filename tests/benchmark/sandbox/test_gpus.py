"""A GPU without memory of its own. tests/system has the rest, through NVML's real bindings."""

from types import SimpleNamespace
from unittest.mock import Mock

import psutil
import pynvml
import pytest

from benchmark.sandbox.gpus import Gpu, GpuLoad, gpu_load, working_gpus


@pytest.mark.parametrize(
    "memory", [pynvml.NVMLError_NotSupported(), lambda _: SimpleNamespace(total=0, used=0)]
)
def test_a_gpu_with_unified_memory_is_found_and_has_a_load(monkeypatch, memory):
    answers = {
        "Init": None, "Shutdown": None, "DeviceGetCount": 1, "DeviceGetHandleByIndex": 1,
        "DeviceGetUUID": "GPU-a", "DeviceGetName": "NVIDIA GB10", "DeviceGetMigMode": (0, 0),
        "DeviceGetMinorNumber": 0, "DeviceGetUtilizationRates": SimpleNamespace(gpu=75),
    }  # fmt: skip
    for name, answer in answers.items():
        monkeypatch.setattr(pynvml, f"nvml{name}", Mock(return_value=answer))
    monkeypatch.setattr(pynvml, "nvmlDeviceGetMemoryInfo", Mock(side_effect=memory))
    assert working_gpus() == [Gpu("GPU-a", "NVIDIA GB10", psutil.virtual_memory().total >> 20, 0)]
    assert gpu_load(["GPU-a"]) == GpuLoad(percent=75, memory_mb=None)
