"""Reading a container's log with its offset, which the engine does not give."""

import struct
from contextlib import suppress

from docker.errors import create_api_error_from_http_exception
from docker.models.containers import Container
from requests import HTTPError

from benchmark.sandbox.logs import Log
from benchmark.sandbox.workspace import Workspace

# In the control folder: the timestamp of the last line that was counted, and the count.
BOOKMARK = "log-bookmark"
FRAME_HEADER = struct.Struct(">4xI")


def read_log(container: Container, workspace: Workspace, last_lines: int | None) -> Log:
    """Read back as far as the last line that was counted, and count on from there."""
    bookmark, _, counted = (workspace.read(BOOKMARK) or "").partition(" ")
    tail = last_lines and last_lines + 1
    while True:
        entries = _fetch_entries(container, tail)
        line_ends = [timestamp for timestamp, content in entries if content.endswith(b"\n")]
        if bookmark in line_ends or not tail or len(entries) < tail:
            break
        tail *= 8
    if bookmark in line_ends:
        end = int(counted) + line_ends[::-1].index(bookmark)
    else:  # any bookmark was rotated away, and one line stands for all that were lost with it
        end = int(counted or 0) + bool(bookmark) + len(line_ends)
    if line_ends and line_ends[-1] != bookmark:
        with suppress(OSError):  # on a full disk, the next call counts these lines again
            workspace.write(BOOKMARK, f"{line_ends[-1]} {end}")
    content = b"".join(content for _, content in entries)
    text = content.decode(errors="replace").replace("\0", "\N{REPLACEMENT CHARACTER}")
    log = Log(text, end - len(line_ends))
    if tail and len(entries) >= tail:  # the first entry may be the end of a longer line
        log = log.since((log.offset + 1, 0))
    return log.since((end - last_lines, 0)) if last_lines else log


def _fetch_entries(container: Container, tail: int | None) -> list[tuple[str, bytes]]:
    """The timestamp and content of each of the last entries: a line, or 16 KiB of a longer one."""
    # The SDK either joins the entries, or streams them and takes a broken stream for a whole one.
    assert container.client is not None
    api = container.client.api
    response = api.get(
        f"{api.base_url}/v{api.api_version}/containers/{container.id}/logs",
        params={"stdout": "1", "stderr": "1", "timestamps": "1", "tail": str(tail or "all")},
        timeout=api.timeout,
    )
    try:
        response.raise_for_status()
    except HTTPError as error:
        create_api_error_from_http_exception(error)
    frames, end, entries = response.content, 0, []
    while end < len(frames):
        start = end + FRAME_HEADER.size
        end = start + FRAME_HEADER.unpack_from(frames, end)[0]
        timestamp, _, content = frames[start:end].partition(b" ")
        entries.append((timestamp.decode(errors="replace"), content))
    return entries
