"""A sandbox's containers and folder, looked up anew each time so that any process can use them."""

import time
from dataclasses import dataclass
from datetime import UTC, datetime

import docker
from docker.errors import NotFound
from docker.models.containers import Container

from benchmark.sandbox.errors import Fault, SandboxFault
from benchmark.sandbox.sidecar import protocol
from benchmark.sandbox.workspace import Workspace

SIDECAR_WAIT_SECONDS = 600
# The sidecar may notice a full disk or a kill for memory only after the agent has died of it.
NOTICE_SECONDS = 2
KILLED = "killed-for"  # in the control folder: why we stopped the agent


@dataclass(frozen=True)
class SandboxState:
    client: docker.DockerClient
    workspace: Workspace

    def find(self, suffix: str = "") -> Container | None:
        try:
            return self.client.containers.get(self.workspace.name + suffix)
        except NotFound:
            return None

    def agent(self) -> Container:
        agent = self.find()
        if agent is None:
            raise SandboxFault("The agent's container has gone.", Fault.SANDBOX_STOPPED)
        return agent

    def deadline(self) -> float:
        deadline = self.workspace.read(protocol.DEADLINE)
        if deadline is None:
            raise SandboxFault("The sandbox's folder has gone.", Fault.SANDBOX_STOPPED)
        return float(deadline)

    def await_sidecar(self, report: str) -> str:
        give_up = time.monotonic() + SIDECAR_WAIT_SECONDS
        while (value := self.workspace.read(report)) is None:
            self.require_sidecar()
            if time.monotonic() > give_up:
                raise SandboxFault(f"The sidecar did not report `{report}` in time.")
            time.sleep(0.05)
        return value

    def require_sidecar(self, until: datetime | None = None) -> None:
        """An agent that lost its sidecar was not given a fair run, so its attempt is void."""
        sidecar = self.find("-sidecar")
        if sidecar is None:
            raise SandboxFault("The sidecar's container has gone.", Fault.SANDBOX_STOPPED)
        if sidecar.status == "running":
            return
        # A stopping engine ends both containers within seconds of each other.
        if until and (get_time(sidecar, "FinishedAt") - until).total_seconds() > 60:
            return
        last_words = sidecar.logs(tail=1).decode(errors="replace").strip()[:300]
        message = f"The sidecar or the engine stopped early. {last_words}".strip()
        raise SandboxFault(message, Fault.SANDBOX_STOPPED)


def get_time(container: Container, field: str) -> datetime:
    return datetime.fromisoformat(container.attrs["State"][field]).astimezone(UTC)
