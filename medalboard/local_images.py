"""The image that a user names: a `docker save` archive, or one in their own engine."""

import os
from pathlib import Path

import docker
from docker.errors import APIError
from docker.models.images import Image

from medalboard.errors import Refused
from medalboard.terminal import byte_progress

ARCHIVE_SUFFIXES = (".tar", ".tar.gz", ".tgz")


def archive_named(text: str) -> Path | None:
    """None for an image's name, which the folder that it was built from often has too."""
    if os.path.isfile(text):  # noqa: PTH113 - Path's raises for a long name
        return Path(text)
    if text.endswith(ARCHIVE_SUFFIXES) or text.startswith(("/", ".")):
        raise Refused(f"{text} is no file. Give an image's name, or a tar from `docker save`.")
    return None


def find_image(client: docker.DockerClient, name: str) -> Image:
    try:
        return client.images.get(name)
    except (APIError, docker.errors.NullResource):
        raise Refused(
            f"There is no file, and no local image, called {name[:200]!r}. "
            "`docker images` lists those that you have."
        ) from None


def save_image(image: Image, target: Path) -> None:
    size = image.attrs.get("Size")
    with target.open("wb") as file, byte_progress("Saving the image", size) as on_written:
        for block in image.save():
            file.write(block)
            on_written(file.tell())
