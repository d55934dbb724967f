"""Reading upstream's small text files, which a clone may hold only as Git LFS pointers."""

import codecs
from pathlib import Path

from benchmark.upstream.errors import UpstreamError
from graders.units import MIB

MAX_FILE_BYTES = 16 * MIB
LFS_POINTER = b"version https://git-lfs"


def read_text(path: Path) -> str | None:
    """None when the file does not exist."""
    try:
        with path.open("rb") as file:
            return decode_text(file.read(MAX_FILE_BYTES + 1), name=str(path))
    except FileNotFoundError:
        return None
    except OSError as error:
        raise UpstreamError(f"{path} cannot be read: {error.strerror}.") from None


def require_text(path: Path) -> str:
    text = read_text(path)
    if text is None:
        raise UpstreamError(f"{path} does not exist.")
    return text


def decode_text(content: bytes, *, name: str) -> str:
    if len(content) > MAX_FILE_BYTES:
        raise UpstreamError(f"{name} is larger than {MAX_FILE_BYTES // MIB} MiB.")
    if content.startswith(LFS_POINTER):
        raise UpstreamError(f"{name} is a Git LFS pointer. Run `git lfs pull` in the clone.")
    is_utf16 = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))  # from PowerShell
    try:
        text = content.decode("utf-16" if is_utf16 else "utf-8-sig")
    except UnicodeDecodeError:
        text = None
    if text is None or "\0" in text:
        raise UpstreamError(f"{name} is not UTF-8 text. Restore it, or save it as UTF-8.")
    return text
