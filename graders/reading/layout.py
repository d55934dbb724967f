"""Quick tests of whether polars reads rows as Python's csv module would, without parsing them."""

import re
from collections.abc import Iterator
from mmap import mmap

from graders.reading.header import Header
from graders.units import KIB

BLOCK_BYTES = 256 * KIB

_LONE_CARRIAGE_RETURN = re.compile(rb"\r(?!\n)")
_LINE_END = re.compile(rb"\r\n?|\n")
# The openings of zlib that UTF-8 text can have. polars would inflate it, past our limits.
_ZLIB = (b"x\x01", b"x^", b"x\xda")


def is_standard(data: bytes, header: Header, *, quoted: bool) -> bool:
    """Whether polars can be given the whole file as it is."""
    return (
        not looks_compressed(data)
        and not _starts_too_wide(data, header)
        and not has_lone_carriage_return(data)
        and (not quoted or has_standard_quotes(data, header.separator))
    )


def looks_compressed(data: bytes | mmap) -> bool:
    return data[:2] in _ZLIB


def has_lone_carriage_return(data: bytes) -> bool:
    return b"\r" in data and _LONE_CARRIAGE_RETURN.search(data) is not None


def has_standard_quotes(data: bytes | mmap, separator: str, start: int = 0) -> bool:
    """Whether quotes only enclose whole cells, or come doubled inside those."""
    if data.find(b'"', start) < 0:
        return True
    edge = re.escape(separator.encode()) + rb"\r\n"
    cell = rb'(?<![^%b])"[^"]*+(?:""[^"]*+)*+"(?![^%b])' % (edge, edge)
    return re.compile(rb'(?:[^"]*+%b)*+[^"]*+' % cell).fullmatch(data, start) is not None


def has_wide_row(data: bytes | mmap, header: Header, start: int = 0) -> bool:
    """Whether a row has more cells than the header. The quotes must be standard."""
    separator = header.separator.encode()
    content = bytes(range(256)).translate(None, b'"\n' + separator)
    too_many = separator * len(header.names)
    in_quotes, unfinished_row = False, b""
    for offset in range(start, len(data), BLOCK_BYTES):
        marks = data[offset : offset + BLOCK_BYTES].translate(None, content)
        pieces = marks.replace(b'""', b"").split(b'"')
        marks = unfinished_row + b"".join(pieces[in_quotes::2])
        if too_many in marks:
            return True
        in_quotes ^= len(pieces) % 2 == 0
        unfinished_row = marks[marks.rfind(b"\n") + 1 :]
    return False


def blocks_of_lines(data: bytes, start: int) -> Iterator[bytes]:
    while start < len(data):
        line_end = _LINE_END.search(data, start + BLOCK_BYTES)
        end = line_end.end() if line_end else len(data)
        yield data[start:end]
        start = end


def _starts_too_wide(data: bytes, header: Header) -> bool:
    # polars builds a column for each cell of the first row before it compares with the schema.
    separator = re.escape(header.separator.encode())
    cell = rb'(?:[^"\n%b]++|"[^"]*+")*+%b' % (separator, separator)
    too_wide = re.compile(rb"[\r\n]*+(?:%b){%d}" % (cell, len(header.names)))
    return too_wide.match(data, header.body_offset) is not None
