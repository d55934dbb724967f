"""What a worker does for its host: report on it, and tidy up after the runs."""

import logging
import re
import shutil
import threading
from contextlib import suppress
from dataclasses import asdict
from datetime import timedelta
from pathlib import Path
from typing import Any

import docker
from django.conf import settings
from django.db.models import Max
from django.utils import timezone
from docker.errors import APIError

from benchmark.sandbox.engine import PING_SECONDS, capacity, engine
from benchmark.sandbox.errors import EngineUnavailable, SandboxFault
from benchmark.sandbox.gpus import DriverMismatch, working_gpus
from benchmark.sandbox.image_archive import local_tag
from benchmark.sandbox.sandbox import Sandbox, sandbox_names, stopping_sandboxes
from graders.units import MIB
from webapp.core.scratch import clear_abandoned_scratch
from webapp.core.steps import hurry
from webapp.entries.models import Agent, AgentState, Reason, Run
from webapp.workers.membership import NameTaken, our_row
from webapp.workers.models import Attempt, Worker
from webapp.workers.names import attempt_in, is_ours, smoke_sandbox

logger = logging.getLogger(__name__)

HEARTBEAT_SECONDS = 3
MIN_FREE_HOME_MB = 256
MIN_FREE_SHARE = 0.1
KEEP_UNUSED_IMAGES = timedelta(days=14)
KEEP_RECENT_IMAGES = timedelta(minutes=10)

_reporting = threading.Lock()


def send_heartbeat() -> Worker:
    """Register this host, or bring its row up to date."""
    with _reporting:  # or an older reading could be written over a newer one
        facts = _host_facts()
        worker, _ = Worker.objects.get_or_create(name=settings.WORKER_NAME)
        if not our_row().update(home_key=settings.SITE_KEY, seen_at=timezone.now(), **facts):
            raise NameTaken
    worker.refresh_from_db()
    return worker


def notice_endings() -> None:
    """Only saves the wait for the next look, so an event that is missed does no harm."""
    with suppress(EngineUnavailable), engine() as client:
        for name in stopping_sandboxes(client):
            if numbers := attempt_in(name):
                hurry(Attempt, **numbers)


def tidy_up() -> None:
    clear_abandoned_scratch()
    try:
        with engine() as client:
            remove_strays(client)
            evict_images(client)
    except EngineUnavailable:
        return  # the heartbeat says so


def remove_strays(client: docker.DockerClient) -> None:
    """Remove this site's sandboxes that no step will come back for."""
    # Listed first: whatever is made after the queries below is not in the list.
    names = {name for name in sandbox_names(client, settings.SANDBOX_ROOT) if is_ours(name)}
    names -= {attempt.sandbox_name for attempt in Attempt.objects.holding().only("run", "number")}
    checking = Agent.objects.filter(state=AgentState.CHECKING).values_list("pk", flat=True)
    for name in names - {smoke_sandbox(pk) for pk in checking}:
        Sandbox(client, settings.SANDBOX_ROOT, name).remove()


def evict_images(client: docker.DockerClient) -> None:
    """Unload images that are long unused or, when disk is short, least recently used.

    Nothing is lost: an image is loaded again from its archive when a run needs it.
    """
    loaded = {tag for image in client.api.images() for tag in image["RepoTags"] or []}
    for digest, idle in _idle_images().items():
        if local_tag(digest) in loaded and (idle > KEEP_UNUSED_IMAGES or _is_disk_short(client)):
            try:
                client.api.remove_image(local_tag(digest))
            except APIError as error:  # another site on this engine is using it
                logger.info("Image %s stays: %s", digest, error.explanation)


def _idle_images() -> dict[str, timedelta]:
    """Those that may go, and how long each has been unused, longest first."""
    agents = Agent.objects.exclude(digest="")
    wanted = {
        *agents.filter(state=AgentState.CHECKING).values_list("digest", flat=True),
        *Attempt.objects.holding().values_list("run__entry__agent__digest", flat=True),
    }
    times = agents.values_list("digest").annotate(
        uploaded=Max("created_at"), run=Max("entries__runs__attempts__ended_at")
    )
    now = timezone.now()
    idle = {digest: now - max(uploaded, run or uploaded) for digest, uploaded, run in times}
    return {
        digest: idle[digest]
        for digest in sorted(idle, key=idle.__getitem__, reverse=True)
        if digest not in wanted and idle[digest] > KEEP_RECENT_IMAGES
    }


def _is_disk_short(client: docker.DockerClient) -> bool:
    host = capacity(client)
    waiting = Run.objects.filter(needs_attempt=True, reason_code=Reason.WAITING_FOR_DISK)
    return host.free_disk_bytes < MIN_FREE_SHARE * host.disk_bytes or waiting.exists()


def _host_facts() -> dict[str, Any]:
    facts: dict[str, Any] = {"engine_problem": "", "problem": ""}
    try:
        facts |= _engine_facts()
    except (EngineUnavailable, SandboxFault) as error:
        facts["engine_problem"] = str(error)
    try:
        facts["gpus"] = [asdict(gpu) for gpu in working_gpus()]
    except DriverMismatch as error:
        facts["problem"] = str(error)
    if shutil.disk_usage(settings.HOME).free < MIN_FREE_HOME_MB * MIB:
        facts["problem"] = "The disk where it keeps results is full."
    return facts


def _engine_facts() -> dict[str, Any]:
    with engine(timeout=PING_SECONDS) as client:
        host = capacity(client)
    runtime = settings.CONTAINER_RUNTIME
    facts = {
        "architecture": host.architecture,
        "cpu_model": _cpu_model(),
        "cpus": host.cpus,
        "memory_mb": host.memory_bytes // MIB,
        "free_disk_mb": host.free_disk_bytes // MIB,
        "engine": f"Docker {host.version}, {runtime or host.default_runtime}",
        "engine_seen_at": timezone.now(),
    }
    if runtime and runtime not in host.runtimes:
        facts["problem"] = f"Its engine has no runtime named {runtime}."
    return facts


def _cpu_model() -> str:
    with Path("/proc/cpuinfo").open() as info:
        found = re.search(r"^model name\s*: (.{1,200})", info.read(4096), re.MULTILINE)
    return found[1] if found else ""
