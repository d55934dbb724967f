"""Taking what an agent leaves, and working out how it ended."""

from pathlib import Path

from docker.models.containers import Container

from benchmark.sandbox import container_files, contract
from benchmark.sandbox.errors import Fault, SandboxFault
from benchmark.sandbox.job import Ending, Records, Result, Snapshot, SubmissionFound
from benchmark.sandbox.parts import KILLED, Parts, moment
from benchmark.sandbox.sidecar import protocol
from benchmark.sandbox.usage import TRANSCRIPT_FILE
from graders.limits import MAX_SUBMISSION_BYTES


def result(parts: Parts) -> Result:
    agent = parts.agent()
    ended_at = moment(agent, "FinishedAt")
    parts.require_sidecar(until=ended_at)
    late = ended_at.timestamp() >= parts.deadline()
    found, submission = _frozen_submission(parts) if late else _final_submission(parts, agent)
    state = agent.attrs["State"]
    if late:
        ending = Ending.DEADLINE
    elif state["OOMKilled"] and state["ExitCode"] != 0:
        ending = Ending.OUT_OF_MEMORY
    else:
        ending = Ending(parts.space.read(KILLED) or Ending.EXITED)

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
    kept_whole = container_files.pack_folders(parts.agent(), contract.KEPT_FOLDERS, kept_files)
    transcript = parts.space.folder / TRANSCRIPT_FILE
    return Records(parts.log(), kept_files, kept_whole, transcript if transcript.exists() else None)


def _frozen_submission(parts: Parts) -> tuple[SubmissionFound, Path]:
    found = SubmissionFound(parts.await_sidecar(protocol.FROZEN))
    return found, parts.space.control / protocol.FROZEN_SUBMISSION


def _final_submission(parts: Parts, agent: Container) -> tuple[SubmissionFound, Path]:
    path = parts.space.folder / "submission.csv"
    try:
        with path.open("wb") as target:
            copied = container_files.copy_file(
                agent, contract.SUBMISSION, target, max_bytes=MAX_SUBMISSION_BYTES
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
