"""Turns rows of the database into what the sandbox takes."""

from collections.abc import Callable
from dataclasses import replace
from datetime import datetime

import docker
from django.conf import settings

from benchmark.sandbox.access import Network
from benchmark.sandbox.errors import Fault, SandboxFault
from benchmark.sandbox.job import Job, Limits
from graders import GradingFault
from webapp.competitions.answers import recorded_answers
from webapp.competitions.models import CompetitionVersion
from webapp.entries.models import Agent, Entry
from webapp.execution import outcomes
from webapp.execution.agent_images import ensure_image
from webapp.execution.data_cache import data_here
from webapp.workers.models import Attempt

MAX_SNAPSHOTS = 1000


def limits_of(entry: Entry) -> Limits:
    assert entry.track is not None, "a constraint holds for verified entries"
    assert entry.time_limit_s is not None
    return entry.track.limits(entry.time_limit_s)


def prepare_job(
    client: docker.DockerClient,
    *,
    agent: Agent,
    version: CompetitionVersion,
    seed: int,
    limits: Limits,
    sandbox_name: str = "unnamed",
    launched_at: datetime | None = None,
    on_data: Callable[[], object] = lambda: None,
) -> Job:
    """Gets the data and loads the image too. Raises `DataPending` until the data is here."""
    launched_at = launched_at or agent.created_at
    data_here(version, sandbox_name=sandbox_name, as_of=launched_at)
    on_data()
    image = ensure_image(client, agent)
    # Again, since a long load outlasts the hold on the data.
    data = data_here(version, sandbox_name=sandbox_name, as_of=launched_at)
    return Job(
        image=image,
        arguments=tuple(agent.arguments),
        competition_id=version.competition_id,
        seed=seed,
        limits=limits,
        public_dir=data.public_dir,
        grader=version.grader,
        answers=data.answers_path,
        variables=agent.environment(),
        runtime=settings.CONTAINER_RUNTIME,
        description=data.covering_description,
    )


def job_of(client: docker.DockerClient, attempt: Attempt) -> Job:
    run, entry = attempt.run, attempt.run.entry
    assert entry.agent is not None
    assert entry.track is not None
    limits = limits_of(entry)
    job = prepare_job(
        client,
        agent=entry.agent,
        version=run.version,
        seed=run.seed,
        limits=limits,
        sandbox_name=attempt.sandbox_name,
        launched_at=run.created_at,
        on_data=lambda: outcomes.say(attempt, "Its sandbox is starting."),
    )
    if run.version.is_installed and job.answers == run.version.data.answers_path:
        try:
            recorded_answers(run.version)  # or its validator would judge by other answers
        except GradingFault as fault:
            raise SandboxFault(str(fault), Fault.ANSWERS_CHANGED) from fault
    return replace(
        job,
        network=Network(entry.track.network),
        gpus=attempt.gpu_list,
        snapshot_interval_s=max(
            entry.track.snapshot_interval_s, limits.time_limit_s // MAX_SNAPSHOTS
        ),
        obfuscated_description=run.version.obfuscated_description if entry.is_obfuscated else "",
    )


def waiting_for_engine(cause: object) -> str:
    return (
        f"Waiting for a Docker engine: {cause}. This goes on by itself once the operator starts "
        "Docker, or restarts the site with DOCKER_HOST pointing to an engine."
    )
