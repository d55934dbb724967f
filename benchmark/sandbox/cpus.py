"""Each agent's own CPUs, since agents size and pin their work by those that they see."""

import os
from collections import Counter
from pathlib import Path

import docker

CPUS_LABEL = "medalboard.cpus"


def free_cpus(client: docker.DockerClient, count: int) -> list[int]:
    """The least used. Placement leaves enough unused, unless sites share the engine."""
    agents = client.api.containers(
        all=True, filters={"label": CPUS_LABEL, "status": ["created", "running"]}
    )
    used = Counter(cpu for agent in agents for cpu in agent["Labels"][CPUS_LABEL].split(","))
    ours, total = os.sched_getaffinity(0), client.info()["NCPU"]
    cpus = ours if len(ours) == total else range(total)  # the worker itself may be pinned
    return sorted(sorted(cpus, key=lambda cpu: (used[str(cpu)], _core_of(cpu), cpu))[:count])


def _core_of(cpu: int) -> int:
    """Its first thread. Threads of one core slow each other, so they go to one agent."""
    siblings = Path(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list")
    return int(siblings.read_text().replace("-", ",").split(",")[0]) if siblings.exists() else cpu
