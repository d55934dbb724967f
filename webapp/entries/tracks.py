"""The default track, sized to this machine when the site is first set up."""

import os

import psutil

from webapp.entries.models import Track

LOCAL_TRACK_ID = "local"


def local_track() -> Track:
    # Two runs fit side by side, and leave memory for the site.
    memory_gb = psutil.virtual_memory().total // 1024**3
    sizes = {
        "title": "Local",
        "cpus": min(max((os.cpu_count() or 1) // 2, 1), 8),
        "memory_mb": min(max(memory_gb // 3, 1), 32) * 1024,
        "disk_mb": 20 * 1024,
        "time_limit_s": 3600,
    }
    return Track.objects.get_or_create(id=LOCAL_TRACK_ID, defaults=sizes)[0]
