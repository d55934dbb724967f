"""Converting bytes in any common encoding to UTF-8 with lines of bounded length."""

import codecs
import json

from graders import limits, units
from graders.errors import Unreadable
from graders.report import Report
from graders.units import MIB

_CHUNK_BYTES = 4 * MIB
_CODE_FENCE = b"```"
DOS_END_OF_FILE = b"\x1a"


def to_utf8(data: bytes, report: Report) -> bytes:
    encoding = json.detect_encoding(data).upper()
    if not encoding.startswith("UTF-8"):
        data = _transcode(data, encoding, report)
    if data.startswith(codecs.BOM_UTF8):
        data = data.removeprefix(codecs.BOM_UTF8)
        report.note("A byte-order mark was skipped.")
    if b"\0" in data:
        line = _line_at(data, data.index(b"\0"))
        raise Unreadable(f"The file is not CSV text: line {line:,} holds a zero byte.")
    if data.endswith(DOS_END_OF_FILE):
        data = data[:-1]
        report.repaired("An end-of-file mark was skipped.")
    if data.startswith(_CODE_FENCE):
        data = data.rstrip().removesuffix(_CODE_FENCE)
        report.repaired("A Markdown code fence was skipped.")
    if not data or data.isspace():
        raise Unreadable("The file is empty.")
    _limit_line_length(data)
    if not data.isascii() and not _is_utf8(data):
        data = _transcode(data, "Windows-1252", report)
    return data


def _is_utf8(data: bytes) -> bool:
    decoder = codecs.getincrementaldecoder("utf-8")()
    try:
        for start in range(0, len(data), _CHUNK_BYTES):
            decoder.decode(data[start : start + _CHUNK_BYTES])
        decoder.decode(b"", final=True)
    except UnicodeDecodeError:
        return False
    return True


def _transcode(data: bytes, encoding: str, report: Report) -> bytes:
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        raise Unreadable(
            f"The file is neither UTF-8 nor {encoding} text (see line "
            f"{_line_at(data, error.start):,}). Save it as UTF-8."
        ) from None
    report.repaired(f"The file is not UTF-8 and was read as {encoding}.")
    return text.encode()


def _limit_line_length(data: bytes) -> None:
    # Jumping to the last line end within reach touches only a few bytes of a normal file.
    start = 0
    while len(data) - start > limits.MAX_LINE_BYTES:
        reach = start + limits.MAX_LINE_BYTES + 1
        end = data.rfind(b"\n", start, reach)
        if end < 0:
            end = data.rfind(b"\r", start, reach)
        if end < 0:
            limit = units.describe_bytes(limits.MAX_LINE_BYTES)
            raise Unreadable(f"Line {_line_at(data, start):,} is longer than the limit of {limit}.")
        start = end + 1


def _line_at(data: bytes, offset: int) -> int:
    return data.count(b"\n", 0, offset) + 1
