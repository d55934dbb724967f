"""The connection to the Docker engine that DOCKER_HOST names."""

import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import docker
import requests
from docker.errors import APIError, DockerException

from benchmark.sandbox.errors import EngineUnavailable, SandboxFault

# Loading a 40 GiB image, or filling a volume from one, is a single request.
PATIENT_SECONDS = 3600
PING_SECONDS = 10
ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}


@dataclass(frozen=True)
class Capacity:
    cpus: int
    memory_bytes: int
    architecture: str
    version: str
    runtimes: tuple[str, ...]
    default_runtime: str
    free_disk_bytes: int
    disk_bytes: int


@contextmanager
def engine(*, timeout: int = PATIENT_SECONDS) -> Iterator[docker.DockerClient]:
    """A client. Engine errors in the block become `EngineUnavailable` or `SandboxFault`."""
    if sys.platform != "linux":
        raise EngineUnavailable("agents run on Linux hosts only")
    try:
        client = docker.from_env(timeout=PING_SECONDS)  # asks the engine for its version
    except DockerException as error:
        denied = "Permission denied" in str(error)
        raise EngineUnavailable(
            "this user may not use the engine's socket" if denied else "none answers"
        ) from error
    client.api.timeout = timeout
    try:
        yield client
    except APIError as error:
        raise SandboxFault(f"The Docker engine refused: {error.explanation}") from error
    except requests.RequestException as error:
        raise EngineUnavailable("it stopped answering") from error
    finally:
        client.close()


def capacity(client: docker.DockerClient) -> Capacity:
    info = client.info()
    architecture = ARCHITECTURES.get(info["Architecture"], info["Architecture"])
    disk = _disk_usage(Path(info["DockerRootDir"]))
    return Capacity(
        cpus=info["NCPU"],
        memory_bytes=info["MemTotal"],
        architecture=architecture,
        version=info["ServerVersion"],
        runtimes=tuple(info["Runtimes"]),
        default_runtime=info["DefaultRuntime"],
        free_disk_bytes=disk.free,
        disk_bytes=disk.total,
    )


def _disk_usage(folder: Path) -> "shutil._ntuple_diskusage":
    try:
        return shutil.disk_usage(folder)
    except OSError:  # it may lie in a folder that only root can enter
        return _disk_usage(folder.parent)


def has_image(client: docker.DockerClient, name: str) -> bool:
    try:
        client.images.get(name)
    except docker.errors.ImageNotFound:
        return False
    return True
