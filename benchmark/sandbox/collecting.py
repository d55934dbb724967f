"""Taking what an agent leaves, and working out how it ended."""

import posixpath
import signal
import time
from pathlib import Path

from docker.models.containers import Container

from benchmark.sandbox import container_files, contract
from benchmark.sandbox.errors import Fault, SandboxFault
from benchmark.sandbox.job import Ending, Records, Result, Snapshot, SubmissionFound
from benchmark.sandbox.parts import KILLED, NOTICE_SECONDS, Parts, moment
from benchmark.sandbox.sidecar import protocol
from benchmark.sandbox.usage import TRANSCRIPT_FILE
from graders.limits import MAX_SUBMISSION_BYTES
from graders.units import describe_bytes

KILLED_EXIT_CODE = 128 + signal.SIGKILL
DYING_SECONDS = 5  # from a kill until a busy engine records the end
SUBMISSION_PROBLEMS = {
    SubmissionFound.MISSING: f"The agent left no file at {contract.SUBMISSION}.",
    SubmissionFound.IRREGULAR: (
        f"{contract.SUBMISSION} is not a regular file. Links are not followed."
    ),
    SubmissionFound.TOO_LARGE: (
        f"{contract.SUBMISSION} is over {describe_bytes(MAX_SUBMISSION_BYTES)}."
    ),
}


def result(parts: Parts) -> Result:
    agent = parts.agent()
    ended_at = moment(agent, "FinishedAt")
    parts.require_sidecar(until=ended_at)
    late = ended_at.timestamp() >= parts.deadline()
    found, submission = _frozen_submission(parts) if late else _final_submission(parts, agent)
    state = agent.attrs["State"]
    ending = Ending.DEADLINE if late else _early_ending(parts, agent)

    # One lost call does not void days of work, unless the agent did not get over it.
    failed = found == SubmissionFound.MISSING or (ending == Ending.EXITED and state["ExitCode"])
    if failed and parts.space.read(protocol.GATEWAY_MISSED) is not None:
        raise SandboxFault("The agent failed after the gateway was down.", Fault.GATEWAY_DOWN)
    return Result(
        ending=ending,
        exit_code=state["ExitCode"],
        ended_at=ended_at,
        found=found,
        submission=submission if found == SubmissionFound.OK else None,
        snapshots=_snapshots(parts, (ended_at - moment(agent, "StartedAt")).total_seconds()),
        records=records(parts),
    )


def records(parts: Parts) -> Records:
    kept_files = parts.space.folder / "kept.zip"
    reader, home = _reader_of_home(parts, parts.agent())
    folders = [path.replace("/home", home, 1) for path in contract.KEPT_FOLDERS]
    kept_whole = container_files.pack_folders(reader, folders, kept_files)
    transcript = parts.space.folder / TRANSCRIPT_FILE
    return Records(parts.log(), kept_files, kept_whole, transcript if transcript.exists() else None)


def _reader_of_home(parts: Parts, agent: Container) -> tuple[Container, str]:
    """A container through which the agent's /home can be read, and where it has it.

    Since Engine 26, no file leaves one that has a mount inside a read-only mount (moby#53716).
    """
    is_nested = any(
        each["Destination"].startswith(f"{contract.DATA_DIR}/") for each in agent.attrs["Mounts"]
    )
    sidecar = parts.find("-sidecar") if is_nested else None
    return (sidecar, protocol.HOME) if sidecar else (agent, "/home")


def _early_ending(parts: Parts, agent: Container) -> Ending:
    state = agent.attrs["State"]
    if state["OOMKilled"] and state["ExitCode"] != 0:
        return Ending.OUT_OF_MEMORY
    if killed_for := parts.space.read(KILLED):
        return Ending(killed_for)
    # A busy engine can lose the kernel's notice when the container ends right after the kill.
    ended_at = moment(agent, "FinishedAt").timestamp()
    if state["ExitCode"] == KILLED_EXIT_CODE and _host_killed_for_memory(parts, near=ended_at):
        return Ending.OUT_OF_MEMORY
    return Ending.EXITED


def _host_killed_for_memory(parts: Parts, *, near: float) -> bool:
    earliest, latest = near - DYING_SECONDS, near + NOTICE_SECONDS
    while True:
        last_look = time.time() > latest
        moments = (parts.space.read(protocol.MEMORY_KILLS) or "").split()
        if any(earliest <= float(killed_at) <= latest for killed_at in moments):
            return True
        if last_look:
            return False
        time.sleep(0.05)


def _frozen_submission(parts: Parts) -> tuple[SubmissionFound, Path]:
    found = SubmissionFound(parts.await_sidecar(protocol.FROZEN))
    return found, parts.space.control / protocol.FROZEN_SUBMISSION


def _final_submission(parts: Parts, agent: Container) -> tuple[SubmissionFound, Path]:
    path = parts.space.folder / "submission.csv"
    reader, home = _reader_of_home(parts, agent)
    source = contract.SUBMISSION.replace("/home", home, 1)
    if reader is not agent and container_files.exists(reader, posixpath.dirname(source)):
        return SubmissionFound.IRREGULAR, path  # as a link, its folder would lead into the sidecar
    try:
        with path.open("wb") as target:
            copied = container_files.copy_file(
                reader, source, target, max_bytes=MAX_SUBMISSION_BYTES
            )
    except container_files.UnusableFile as error:
        return SubmissionFound(str(error)), path
    return SubmissionFound.OK if copied else SubmissionFound.MISSING, path


def _snapshots(parts: Parts, lifetime_s: float) -> list[Snapshot]:
    found = []
    for path in parts.space.control.glob(f"{protocol.SNAPSHOT}*"):
        at_s = int(path.stem.removeprefix(protocol.SNAPSHOT))
        if at_s < lifetime_s:  # the sidecar outlives the agent
            found.append(Snapshot(at_s, path if path.suffix == ".csv" else None))
    return sorted(found, key=lambda snapshot: snapshot.at_s)
