"""Making an agent of an image, with as little sending as will do."""

import hashlib
import json
import tarfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import docker
import requests
from docker.errors import DockerException
from docker.models.images import Image

from benchmark.sandbox.image_archive import GZIP_MAGIC, HOW_TO_SAVE, MAX_JSON_BYTES
from medalboard.client.connection import Connection, Json
from medalboard.client.failures import Failure
from medalboard.client.ids import Id
from medalboard.client.image_uploads import upload_archive
from medalboard.errors import Refused
from medalboard.folders import cache_folder
from medalboard.local_images import archive_named, find_image, save_image
from medalboard.scratch import scratch_folder
from medalboard.terminal import note

SAVING_SECONDS = 3600  # the engine is silent while it gathers the layers
KEPT_SECONDS = 24 * 3600  # as long as the site keeps an unfinished upload


def push_image(connection: Connection, named: str, agent: Json) -> Json:
    if archive := archive_named(named):
        return _push_archive(connection, archive, agent)
    with _engine() as client:
        image = find_image(client, named)
        if made := _reuse(connection, str(image.id), agent):
            return made
        archive = _saved(image)
    made = _push_archive(connection, archive, agent)
    archive.unlink(missing_ok=True)
    return made


def _push_archive(connection: Connection, archive: Path, agent: Json) -> Json:
    if made := _reuse(connection, _digest_in(archive), agent):
        return made
    upload = upload_archive(connection, archive, name=agent["name"])
    return connection.post("agents/", json={**agent, "upload": upload})


def _reuse(connection: Connection, digest: str | None, agent: Json) -> Json | None:
    for known in connection.each("agents/", mine=True, state="ready") if digest else []:
        if known["digest"] != digest:
            continue
        try:
            made = connection.post("agents/", json={**agent, "from_agent": known["id"]})
        except Failure as failure:
            if not failure.concerns("from_agent"):  # as when it is a team-mate's
                raise
        else:
            note(f"The site has this image from {Id('agent', known['id'])}, so it was not sent.")
            return made
    return None


def _saved(image: Image) -> Path:
    """Kept until it has been pushed: saved again, it may have other bytes, and not resume."""
    folder = cache_folder("images")
    archive = folder / f"{str(image.id).removeprefix('sha256:')}.tar"
    for other in folder.iterdir():
        if other != archive and time.time() - other.stat().st_mtime > KEPT_SECONDS:
            other.unlink(missing_ok=True)
    if not archive.exists():
        with scratch_folder() as scratch:
            save_image(image, scratch / archive.name)
            (scratch / archive.name).replace(archive)
    return archive


def _digest_in(archive: Path) -> str | None:
    """None for a gzipped archive, which would have to be unpacked to tell."""
    with archive.open("rb") as file:
        if file.read(len(GZIP_MAGIC)) == GZIP_MAGIC:
            return None
    try:
        with tarfile.open(archive, "r:") as tar:
            (manifest,) = json.loads(_member(tar, "manifest.json"))
            return f"sha256:{hashlib.sha256(_member(tar, manifest['Config'])).hexdigest()}"
    except (AttributeError, KeyError, RecursionError, TypeError, ValueError, tarfile.TarError):
        raise Refused(f"{archive} is not a whole archive of one image. {HOW_TO_SAVE}") from None


def _member(tar: tarfile.TarFile, name: str) -> bytes:
    file = tar.extractfile(name)
    return file.read(MAX_JSON_BYTES) if file else b""


@contextmanager
def _engine() -> Iterator[docker.DockerClient]:
    """On any system, unlike the sandbox's."""
    try:
        with closing(docker.from_env(timeout=SAVING_SECONDS)) as client:
            yield client
    except (DockerException, requests.RequestException) as error:
        why = getattr(error, "explanation", None) or "no Docker engine answers"
        raise Refused(
            f"The image cannot be read: {why}. Start Docker or set DOCKER_HOST, or give a file. "
            f"{HOW_TO_SAVE}"
        ) from None
