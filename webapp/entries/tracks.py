"""The tracks that ship: the paper's, and a small default."""

import os
import shutil

import psutil
from django.conf import settings

from benchmark.sandbox.access import Network
from graders.units import GIB, MIB
from webapp.entries.models import Track

LOCAL_TRACK_ID = "local"
HOUR = 3600
# Where agents run on other hosts, this machine's size is irrelevant. These fit any host.
SMALL_SIZES = {"cpus": 2, "memory_mb": 4 * 1024, "disk_mb": 10 * 1024}
PAPER_SIZES = {
    "cpus": 36,
    # 440 GB. The paper's machine has 440 GiB, some of which its own system needs.
    "memory_mb": 440 * 10**9 // MIB,
    "disk_mb": 500 * 1024,  # for what the agent writes; the paper's 4 TiB held the data too
    "pids": 16384,
    "network": Network.MODELS,
}
PAPER_TRACKS = {  # the title, the number of A10s and the hours
    "paper-a10": ("Paper, 1 × A10", 1, 24),
    "paper-cpu": ("Paper, CPU only", 0, 24),
    "paper-2xa10": ("Paper, 2 × A10", 2, 24),
    "paper-100h": ("Paper, 100 hours", 1, 100),
}


def load_tracks() -> None:
    get_or_create_local_track()
    for track_id, (title, gpus, hours) in PAPER_TRACKS.items():
        particulars = {"title": title, "gpus": gpus, "gpu_model": "A10" if gpus else ""}
        sizes = {**PAPER_SIZES, **particulars, "time_limit_s": hours * HOUR}
        Track.objects.get_or_create(id=track_id, defaults=sizes)


def get_or_create_local_track() -> Track:
    sizes = {
        "title": "Local",
        **(SMALL_SIZES if settings.HAS_SHARED_SERVICES else _share_of_this_machine()),
        "time_limit_s": HOUR,
        "snapshot_interval_s": 300,
        "network": Network.MODELS,
    }
    return Track.objects.get_or_create(id=LOCAL_TRACK_ID, defaults=sizes)[0]


def _share_of_this_machine() -> dict[str, int]:
    """Sizes at which two runs fit side by side, and leave memory and disk for the site."""
    memory_gb = psutil.virtual_memory().total // GIB
    free_disk_mb = shutil.disk_usage(settings.HOME).free // MIB
    return {
        "cpus": min(max((os.cpu_count() or 1) // 2, 1), 8),
        "memory_mb": min(max(memory_gb // 3, 1), 32) * 1024,
        "disk_mb": min(max(free_disk_mb // 8 // 256, 1) * 256, 20 * 1024),
    }
