"""Every restriction that the two containers of a sandbox run under."""

import resource
from pathlib import Path

import docker
from docker.models.containers import Container
from docker.types import DeviceRequest, LogConfig, Mount, Ulimit

from benchmark.public_files import DESCRIPTION_FILE
from benchmark.sandbox import contract, sidecar_image
from benchmark.sandbox.access import announced
from benchmark.sandbox.cpus import CPUS_LABEL
from benchmark.sandbox.gpus import device_files
from benchmark.sandbox.job import Job
from benchmark.sandbox.sidecar import protocol
from benchmark.sandbox.workspace import Workspace, gateway_dir
from graders.units import MIB

LABEL = "medalboard.sandbox"
DESCRIPTION = DESCRIPTION_FILE  # a job's own, in the control folder
MAX_OPEN_FILES = 2**20
# The engine keeps two files of this size, and drops the older when both are full.
LOG_FILE_BYTES = 8 * MIB


def create_probe(client: docker.DockerClient, job: Job, name: str) -> Container:
    """A container that is never started, through which the image's files can be read."""
    return client.containers.create(
        job.image, entrypoint=["never-started"], labels={LABEL: name}, network_mode="none"
    )


def create_sidecar(
    client: docker.DockerClient, space: Workspace, image: str, *, runtime: str
) -> Container:
    return client.containers.create(
        image,
        entrypoint=sidecar_image.COMMAND,
        name=f"{space.name}-sidecar",
        hostname="localhost",  # the agent shares it, and some libraries must resolve it
        labels={LABEL: space.name},
        network_mode="none",
        runtime=runtime or None,
        read_only=True,
        cap_drop=["ALL"],
        cap_add=["CHOWN", "DAC_OVERRIDE", "FOWNER"],  # to hand /home over, and to read it later
        security_opt=["no-new-privileges"],
        mem_limit=1024 * MIB,
        pids_limit=300,
        log_config=_capped_log(MIB),
        mounts=[
            Mount(protocol.HOME, space.name),
            _bind(space.control, protocol.CONTROL, read_only=False),
            _bind(gateway_dir(space.root), protocol.GATEWAY, read_only=True),
        ],
    )


def create_agent(
    client: docker.DockerClient,
    job: Job,
    space: Workspace,
    startup: contract.Startup,
    sidecar: Container,
    cpus: list[int],
) -> Container:
    name, limits = space.name, job.limits
    cpuset = ",".join(map(str, cpus))
    uuids = [gpu.uuid for gpu in job.gpus]
    mounts = [
        Mount("/home", name),  # the engine fills an empty volume from the image
        _bind(job.public_dir, contract.DATA_DIR, read_only=True),
    ]
    if job.replaced_description:
        covered = f"{contract.DATA_DIR}/{DESCRIPTION_FILE}"
        mounts.append(_bind(space.control / DESCRIPTION, covered, read_only=True))
    return client.containers.create(
        job.image,
        entrypoint=startup.command,
        name=name,
        labels={LABEL: name, CPUS_LABEL: cpuset},
        user=f"{startup.uid}:{startup.gid}",
        working_dir=startup.workdir,
        environment=_environment(job, startup),
        use_config_proxy=False,  # the operator's proxy settings can hold passwords
        network_mode=f"container:{sidecar.id}",
        runtime=job.runtime or None,
        device_requests=[DeviceRequest(device_ids=uuids, capabilities=[["gpu"]])] if uuids else [],
        devices=device_files(job.gpus),
        ipc_mode="private",
        cap_drop=["ALL"],
        security_opt=["no-new-privileges"],
        nano_cpus=limits.cpus * 10**9,
        cpuset_cpus=cpuset,
        mem_limit=limits.memory_bytes,
        memswap_limit=limits.memory_bytes,  # no swap on top
        shm_size=limits.shm_bytes,
        pids_limit=limits.pids,
        ulimits=[Ulimit(name="core", soft=0, hard=0), _open_files()],
        healthcheck={"test": ["NONE"]},
        log_config=_capped_log(LOG_FILE_BYTES),
        mounts=mounts,
    )


def _open_files() -> Ulimit:
    """Engine 29 would give 1,024 (moby#51485), too few for data loaders."""
    # An engine without root cannot give more than it has, which is as much as we have.
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    count = MAX_OPEN_FILES if most == resource.RLIM_INFINITY else min(most, MAX_OPEN_FILES)
    return Ulimit(name="nofile", soft=count, hard=count)


def _environment(job: Job, startup: contract.Startup) -> dict[str, str]:
    told = contract.environment(
        competition_id=contract.OBFUSCATED_ID if job.is_obfuscated else job.competition_id,
        seed=job.seed,
        time_limit_s=job.limits.time_limit_s,
    )
    defaults = {"STEP_LIMIT": told.pop("STEP_LIMIT"), **startup.environment}
    # CUDA images ask for every GPU, and get them where NVIDIA's runtime is the engine's default.
    told["NVIDIA_VISIBLE_DEVICES"] = ",".join(gpu.uuid for gpu in job.gpus) or "void"
    return {**defaults, **job.variables, **announced(job.network), **told}


def _bind(source: Path, target: str, *, read_only: bool) -> Mount:
    return Mount(target, str(source.resolve()), type="bind", read_only=read_only)


def _capped_log(file_bytes: int) -> LogConfig:
    return LogConfig(type="json-file", config={"max-size": str(file_bytes), "max-file": "2"})
