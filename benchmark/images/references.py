"""Names of images in registries, as `docker pull` takes them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from benchmark.sandbox.errors import BadImage

MAX_REFERENCE_CHARACTERS = 400
DOCKER_HUB = "docker.io"
DIGEST = re.compile(r"sha256:[0-9a-f]{64}")
_HOST = re.compile(r"[a-z0-9]([a-z0-9.-]*[a-z0-9])?(:[0-9]{1,5})?")
_PART = r"[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*"
_IMAGE = re.compile(
    rf"(?P<repository>{_PART}(?:/{_PART})*)"
    rf"(?::(?P<tag>\w[\w.-]{{0,127}}))?(?:@(?P<digest>{DIGEST.pattern}))?",
    re.ASCII,
)


@dataclass(frozen=True)
class Reference:
    host: str
    repository: str
    tag: str = ""
    digest: str = ""  # decides, when there is a tag too

    def __str__(self) -> str:
        tag, digest = self.tag and f":{self.tag}", self.digest and f"@{self.digest}"
        return f"{self.host}/{self.repository}{tag}{digest}"


def allowed_reference(text: str, registries: Iterable[str]) -> Reference:
    """Each of `registries` is a host or a host/prefix. Raises `BadImage`."""
    prefixes = [re.sub(r"^https?://", "", each.strip().lower()).strip("/") for each in registries]
    if not any(prefixes):
        raise BadImage("This site takes no images from registries. Upload the image instead.")
    reference = _parse(text)
    name = f"{reference.host}/{reference.repository}/"
    if not any(name.startswith(f"{prefix}/") for prefix in prefixes):
        raise BadImage(f"This site takes images only from {', '.join(prefixes)}.")
    return reference


def _parse(text: str) -> Reference:
    first, slash, rest = text.partition("/")
    names_host = slash and ("." in first or ":" in first or first == "localhost")
    host, image = (first.lower(), rest) if names_host else (DOCKER_HUB, text)
    found = len(text) <= MAX_REFERENCE_CHARACTERS and _IMAGE.fullmatch(image)
    if not found or not _HOST.fullmatch(host):
        raise BadImage(
            "Write the reference as HOST/NAME:TAG or HOST/NAME@sha256:DIGEST, with the name in "
            "lower case and no https:// before it."
        )
    repository, digest = found["repository"], found["digest"] or ""
    if host == DOCKER_HUB and "/" not in repository:
        repository = f"library/{repository}"
    return Reference(host, repository, found["tag"] or ("" if digest else "latest"), digest)
