"""Turns rows of the database into what the sandbox takes."""

import threading
from collections import defaultdict
from dataclasses import replace

import docker
from django.conf import settings

from benchmark.sandbox.access import Network
from benchmark.sandbox.job import Job, Limits
from webapp.competitions.models import CompetitionVersion
from webapp.entries.models import Agent, Entry
from webapp.workers.agent_images import ensure_image
from webapp.workers.models import Attempt

MAX_SNAPSHOTS = 1000

_loading: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)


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
) -> Job:
    """Loads the agent's image too, if the engine lacks it."""
    with _loading[agent.digest]:  # runs that start together would each load 40 GiB
        image = ensure_image(client, agent)
    return Job(
        image=image,
        arguments=tuple(agent.arguments),
        competition_id=version.competition_id,
        seed=seed,
        limits=limits,
        public_dir=version.data.public_dir,
        grader=version.grader,
        answers=version.data.answers_path,
        variables=agent.environment(),
        runtime=settings.CONTAINER_RUNTIME,
        description=version.data.covering_description,
    )


def job_of(client: docker.DockerClient, attempt: Attempt) -> Job:
    run, entry = attempt.run, attempt.run.entry
    assert entry.agent is not None
    assert entry.track is not None
    limits = limits_of(entry)
    return replace(
        prepare_job(client, agent=entry.agent, version=run.version, seed=run.seed, limits=limits),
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
