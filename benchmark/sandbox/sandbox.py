"""One attempt's containers. Each step is short, and asks the engine what exists before it acts,
so any process can repeat it or take over after a crash."""

import shutil
import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path

import docker
from docker.errors import APIError, NotFound
from docker.models.containers import Container

from benchmark.sandbox import collecting, containers, contract, launching
from benchmark.sandbox.errors import Fault, SandboxFault
from benchmark.sandbox.job import Ending, Job, Limits, Load, Records, Result
from benchmark.sandbox.parts import KILLED, NOTICE_SECONDS, Parts, moment
from benchmark.sandbox.sidecar import protocol
from benchmark.sandbox.usage import Usage
from benchmark.sandbox.workspace import Workspace, workspace_names


class Sandbox:
    def __init__(self, client: docker.DockerClient, root: Path, name: str) -> None:
        self._client = client
        self._space = Workspace(root, name)
        self._parts = Parts(client, self._space)
        self.name = name

    def launch(self, job: Job) -> datetime:
        """Start the agent unless it has started already, and say when it did.

        Raises `BadImage` when the image cannot start.
        """
        agent = self._parts.find()
        if agent is None or agent.status == "created":
            self.remove()
            agent = launching.start(self._parts, job)
        started_at = moment(agent, "StartedAt")
        self._space.tell(protocol.DEADLINE, started_at.timestamp() + job.limits.time_limit_s)
        return started_at

    def has_ended(self, limits: Limits) -> bool:
        """Stop the agent if it is past its time or its disk, and say whether it has ended."""
        agent = self._parts.agent()
        self._judge_full_disk(agent, limits)
        if agent.status != "running":
            return True
        self._parts.require_sidecar()
        if time.time() >= self._parts.deadline() + contract.grace_seconds(limits.time_limit_s):
            self._kill(agent, Ending.DEADLINE)
        elif self.bytes_in_home() + self._bytes_outside_home(agent) > limits.disk_bytes:
            self._kill(agent, Ending.OUT_OF_DISK)
        return self._parts.agent().status != "running"

    def log(self, *, last_lines: int | None = None) -> str:
        return self._parts.log(last_lines=last_lines)

    def usage(self) -> Usage:
        return Usage.of(self._space)

    def load(self) -> Load | None:
        """None once the agent has ended."""
        stats = self._client.api.stats(self.name, stream=False, one_shot=True)
        memory = stats["memory_stats"]
        if "usage" not in memory:
            return None
        # As in `docker stats`, cache that can be dropped is not use. cgroup 1 and 2 name it apart.
        detail = memory.get("stats") or {}
        cache = detail.get("total_inactive_file", detail.get("inactive_file", 0))
        cpu_seconds = stats["cpu_stats"]["cpu_usage"]["total_usage"] / 1e9
        return Load(cpu_seconds, max(memory["usage"] - cache, 0))

    def bytes_in_home(self) -> int:
        return int(self._space.read(protocol.DISK_USED) or 0)

    def unrouted(self) -> int | None:
        count = self._space.read(protocol.UNROUTED)
        return int(count) if count else None

    def collect(self) -> Result:
        """Take what an ended agent leaves."""
        return collecting.result(self._parts)

    def abort(self) -> Records | None:
        """Stop the agent now, and take its logs and code, if it ever started."""
        agent = self._parts.find()
        if agent is None or agent.status == "created" or not self._space.folder.exists():
            return None
        self._stop(agent)
        return collecting.records(self._parts)

    def stop_if_late(self) -> bool:
        """Cut the grace period short. False while the agent is still within its time."""
        agent = self._parts.agent()
        if agent.status == "running" and time.time() >= self._parts.deadline():
            self._kill(agent, Ending.DEADLINE)
        return self._parts.agent().status != "running"

    def remove(self) -> None:
        ours = {"label": f"{containers.LABEL}={self.name}"}
        for listed in self._client.api.containers(all=True, filters=ours):
            with suppress(NotFound):
                self._client.api.remove_container(listed["Id"], force=True, v=True)
        with suppress(NotFound):
            self._client.api.remove_volume(self.name)
        shutil.rmtree(self._space.folder, ignore_errors=True)

    def _judge_full_disk(self, agent: Container, limits: Limits) -> None:
        """A full disk is the agent's fault only if it had passed its own limit by then."""
        alarm = (self._space.read(protocol.DISK_FULL) or "").split()
        if not alarm:
            return
        full_at, in_home = float(alarm[0]), int(alarm[1])
        running = agent.status == "running"
        ended_at = time.time() if running else moment(agent, "FinishedAt").timestamp()
        if full_at > min(ended_at + NOTICE_SECONDS, self._parts.deadline()):
            return
        if in_home + self._bytes_outside_home(agent) <= limits.disk_bytes:
            raise SandboxFault("The engine's disk filled up.", Fault.DISK_FULL)
        self._kill(agent, Ending.OUT_OF_DISK)

    def _bytes_outside_home(self, agent: Container) -> int:
        # An engine can only cap disk itself on XFS with quotas, so it is measured instead.
        listed = self._client.api.containers(all=True, size=True, filters={"id": agent.id})
        return sum(int(each.get("SizeRw") or 0) for each in listed)

    def _kill(self, agent: Container, why: Ending) -> None:
        try:
            self._space.tell(KILLED, why)
        finally:  # also when there is no room to say why
            self._stop(agent)

    def _stop(self, agent: Container) -> None:
        try:
            agent.kill()
        except APIError:
            if self._parts.agent().status == "running":
                raise


def stopping_sandboxes(client: docker.DockerClient) -> Iterator[str]:
    """The sandbox of each container that stops from now on, of any site, until the engine does."""
    wanted = {"type": "container", "event": "die", "label": containers.LABEL}
    for event in client.api.events(filters=wanted, decode=True):
        yield event["Actor"]["Attributes"][containers.LABEL]


def sandbox_names(client: docker.DockerClient, root: Path) -> set[str]:
    """Every sandbox of which a container, a volume or a folder is left, of any site."""
    labelled = {"label": containers.LABEL}
    volumes = client.api.volumes(filters=labelled)["Volumes"] or []
    listed = [*client.api.containers(all=True, filters=labelled), *volumes]
    return {each["Labels"][containers.LABEL] for each in listed} | workspace_names(root)
