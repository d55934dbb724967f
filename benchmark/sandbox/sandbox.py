"""One attempt's containers. Each step is short, and asks the engine what exists before it acts,
so any process can repeat it or take over after a crash."""

import json
import re
import shutil
import time
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import docker
from docker.errors import APIError, NotFound
from docker.models.containers import Container

from benchmark.sandbox import container_files, containers, contract, sidecar_image
from benchmark.sandbox.errors import BadImage, SandboxFault
from benchmark.sandbox.job import Ending, Job, Limits, Result, SubmissionFound
from benchmark.sandbox.sidecar import protocol
from benchmark.sandbox.workspace import Workspace
from graders.limits import MAX_SUBMISSION_BYTES

MAX_KEPT_FOLDER_BYTES = 256 * 1024**2
SIDECAR_WAIT_SECONDS = 600
KILLED = "killed-for"  # in the control folder: why we stopped the agent
# How the runtime says that the image is to blame for a failed start.
IMAGE_FAULT = re.compile(
    r'exec: "|exec format error|chdir to cwd|Cannot mkdir|invalid environment'
    r'|argument list too long|to rootfs at "/home(/data)?"|over top of a file',
    re.IGNORECASE,
)


class Sandbox:
    def __init__(self, client: docker.DockerClient, root: Path, name: str) -> None:
        self._client = client
        self._space = Workspace(root, name)
        self.name = name

    def launch(self, job: Job) -> datetime:
        """Start the agent unless it has started already, and say when it did.

        Raises `BadImage` when the image cannot start.
        """
        agent = self._find(self.name)
        if agent is None or agent.status == "created":
            self.remove()
            agent = self._start(job)
        started_at = _moment(agent, "StartedAt")
        self._space.tell(protocol.DEADLINE, started_at.timestamp() + job.limits.time_limit_s)
        return started_at

    def has_ended(self, limits: Limits) -> bool:
        """Stop the agent if it is past its time or its disk, and say whether it has ended."""
        agent = self._agent()
        if agent.status != "running":
            return True
        self._require_sidecar()
        if time.time() >= self._deadline() + contract.grace_seconds(limits.time_limit_s):
            self._kill(agent, Ending.DEADLINE)
        elif self._disk_used(agent) > limits.disk_bytes:
            self._kill(agent, Ending.OUT_OF_DISK)
        return self._agent().status != "running"

    def log(self, *, last_lines: int | None = None) -> str:
        output = self._agent().logs(tail=last_lines or "all")
        return output.decode(errors="replace").replace("\0", "\N{REPLACEMENT CHARACTER}")

    def collect(self) -> Result:
        """Take what an ended agent leaves."""
        agent = self._agent()
        ended_at = _moment(agent, "FinishedAt")
        self._require_sidecar(until=ended_at)
        late = ended_at.timestamp() >= self._deadline()
        found, submission = self._frozen_submission() if late else self._final_submission(agent)
        kept_files = self._space.folder / "kept.tar.gz"
        kept_whole = container_files.pack_folders(
            agent, contract.KEPT_FOLDERS, kept_files, max_bytes=MAX_KEPT_FOLDER_BYTES
        )
        state = agent.attrs["State"]
        if late:
            ending = Ending.DEADLINE
        elif state["OOMKilled"] and state["ExitCode"] != 0:
            ending = Ending.OUT_OF_MEMORY
        else:
            ending = Ending(self._space.read(KILLED) or Ending.EXITED)
        return Result(
            ending=ending,
            exit_code=state["ExitCode"],
            ended_at=ended_at,
            found=found,
            submission=submission if found == SubmissionFound.OK else None,
            log=self.log(),
            kept_files=kept_files,
            kept_whole=kept_whole,
        )

    def stop_if_late(self) -> bool:
        """Cut the grace period short. False while the agent is still within its time."""
        agent = self._agent()
        if agent.status == "running" and time.time() >= self._deadline():
            self._kill(agent, Ending.DEADLINE)
        return self._agent().status != "running"

    def remove(self) -> None:
        ours = {"label": f"{containers.LABEL}={self.name}"}
        for listed in self._client.api.containers(all=True, filters=ours):
            with suppress(NotFound):
                self._client.api.remove_container(listed["Id"], force=True, v=True)
        with suppress(NotFound):
            self._client.api.remove_volume(self.name)
        # Last, because the folder is how a leftover sandbox is found.
        shutil.rmtree(self._space.folder, ignore_errors=True)

    def _start(self, job: Job) -> Container:
        if not job.public_dir.is_dir():
            raise SandboxFault("The competition's data is no longer where it was installed.")
        self._space.create(job.grader, job.answers)
        try:
            startup = self._read_startup(job)
            settings = {"name": self.name, "uid": startup.uid, "gid": startup.gid}
            settings["max_submission_bytes"] = MAX_SUBMISSION_BYTES
            self._space.tell(protocol.SETTINGS, json.dumps(settings))
            self._client.volumes.create(self.name, labels={containers.LABEL: self.name})
            image = sidecar_image.ensure_built(self._client, scratch=self._space.folder)
            sidecar = containers.create_sidecar(self._client, self._space, image)
            agent = containers.create_agent(self._client, job, self.name, startup, sidecar)
            self._start_sidecar(sidecar)
            # Holds if we die before `launch` writes the exact one.
            self._space.tell(protocol.DEADLINE, time.time() + job.limits.time_limit_s + 5)
            agent.start()
        except APIError as error:
            if IMAGE_FAULT.search(str(error.explanation)):
                raise BadImage(f"The image cannot start: {_cause(error)}") from error
            raise
        agent.reload()
        return agent

    def _read_startup(self, job: Job) -> contract.Startup:
        probe = containers.create_probe(self._client, job, self.name)
        try:
            return contract.read_startup(probe, job.arguments)
        finally:
            probe.remove(v=True)

    def _start_sidecar(self, sidecar: Container) -> None:
        try:
            sidecar.start()
        except APIError as error:  # never the image's fault, whatever the words
            raise SandboxFault(f"The sidecar cannot start: {error.explanation}") from error
        self._await_sidecar(protocol.READY)

    def _await_sidecar(self, report: str) -> str:
        give_up = time.monotonic() + SIDECAR_WAIT_SECONDS
        while (value := self._space.read(report)) is None:
            self._require_sidecar()
            if time.monotonic() > give_up:
                raise SandboxFault(f"The sidecar did not report `{report}` in time.")
            time.sleep(0.05)
        return value

    def _require_sidecar(self, until: datetime | None = None) -> None:
        """An agent that lost its sidecar was not given a fair run, so its attempt is void."""
        sidecar = self._find(f"{self.name}-sidecar")
        if sidecar is None:
            raise SandboxFault("The sidecar's container has gone.")
        if sidecar.status == "running":
            return
        # A stopping engine ends both containers within seconds of each other.
        if until and (_moment(sidecar, "FinishedAt") - until).total_seconds() > 60:
            return
        last_words = sidecar.logs(tail=1).decode(errors="replace").strip()[:300]
        raise SandboxFault(f"The sidecar or the engine stopped early. {last_words}".strip())

    def _frozen_submission(self) -> tuple[SubmissionFound, Path]:
        found = SubmissionFound(self._await_sidecar(protocol.FROZEN))
        return found, self._space.control / protocol.FROZEN_SUBMISSION

    def _final_submission(self, agent: Container) -> tuple[SubmissionFound, Path]:
        path = self._space.folder / "submission.csv"
        try:
            with path.open("wb") as target:
                copied = container_files.copy_file(
                    agent, contract.SUBMISSION, target, max_bytes=MAX_SUBMISSION_BYTES
                )
        except container_files.UnusableFile as error:
            return SubmissionFound(str(error)), path
        return SubmissionFound.OK if copied else SubmissionFound.MISSING, path

    def _disk_used(self, agent: Container) -> int:
        # An engine can only cap disk itself on XFS with quotas, so it is measured instead.
        in_home = int(self._space.read(protocol.DISK_USED) or 0)
        listed = self._client.api.containers(all=True, size=True, filters={"id": agent.id})
        return in_home + sum(int(each.get("SizeRw") or 0) for each in listed)

    def _kill(self, agent: Container, why: Ending) -> None:
        self._space.tell(KILLED, why)
        try:
            agent.kill()
        except APIError:
            if self._agent().status == "running":
                raise

    def _deadline(self) -> float:
        deadline = self._space.read(protocol.DEADLINE)
        if deadline is None:
            raise SandboxFault("The sandbox's folder has gone.")
        return float(deadline)

    def _agent(self) -> Container:
        agent = self._find(self.name)
        if agent is None:
            raise SandboxFault("The agent's container has gone.")
        return agent

    def _find(self, name: str) -> Container | None:
        try:
            return self._client.containers.get(name)
        except NotFound:
            return None


def _moment(container: Container, field: str) -> datetime:
    return datetime.fromisoformat(container.attrs["State"][field]).astimezone(UTC)


def _cause(error: APIError) -> str:
    """The runtime's last words, without its own prefixes or the host's paths."""
    explanation = str(error.explanation).removesuffix(": unknown")
    if "to rootfs at" in explanation or "over top of a file" in explanation:
        return "/home and /home/data must be folders, or absent."
    return re.sub(r".*(container process|container init): ", "", explanation)[:300]
