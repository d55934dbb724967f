"""Printing. Results go to stdout and all else to stderr, and no text can drive the terminal."""

import getpass
import json
import re
import sys
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import TextIO

_STYLING = re.compile(r"\x1b\[[0-?]{0,64}[ -/]{0,8}[@-~]")
# Controls but tab and newline, the marks that reorder text, and halves of surrogate pairs.
_UNSAFE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def with_newlines(text: str) -> str:
    """A progress bar's carriage returns would let a line hide the one before."""
    return text.replace("\r\n", "\n").replace("\r", "\n")


def harmless(text: str) -> str:
    """Colours and cursor movements are dropped, and other controls are spelled out."""
    plain = _STYLING.sub("", with_newlines(text))
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], plain)


def one_line(text: object) -> str:
    return re.sub(r"[\t\n]+", " ", harmless(str(text)))


def write(text: str, stream: TextIO) -> None:
    encoding = stream.encoding or "utf-8"  # which may lack some of the letters
    stream.write(harmless(text).encode(encoding, "backslashreplace").decode(encoding))
    stream.flush()


def say(*lines: str) -> None:
    write("".join(f"{line}\n" for line in lines), sys.stdout)


def note(text: str) -> None:
    from tqdm import tqdm

    with tqdm.external_write_mode(sys.stderr, nolock=True):
        write(f"{text}\n", sys.stderr)


def suggest(*commands: str) -> None:
    note("\n".join(["Next:", *(f"  medalboard {one_line(each)}" for each in commands)]))


def ask_secret(prompt: str) -> str:
    try:
        return getpass.getpass(prompt)
    except EOFError:
        raise KeyboardInterrupt from None


def say_json(value: object) -> None:
    say(json.dumps(value))


def table(
    headers: Sequence[str], rows: Sequence[Sequence[object]], *, numbers: Collection[str] = ()
) -> str:
    """The columns named in `numbers` are set to the right. Empty columns are left out."""
    from tabulate import tabulate

    cells = [["" if cell is None else one_line(cell) for cell in row] for row in rows]
    used = [index for index in range(len(headers)) if any(row[index] for row in cells)]
    return tabulate(
        [[row[index] for index in used] for row in cells],
        [headers[index] for index in used],
        disable_numparse=True,
        colalign=["right" if headers[index] in numbers else "left" for index in used],
    )


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


@contextmanager
def byte_progress(
    title: str, total: int | None, *, start: int = 0
) -> Iterator[Callable[[int], object]]:
    """Gives a function that is told the bytes done so far. It shows only on a terminal."""
    from tqdm import tqdm

    with tqdm(
        desc=one_line(title),
        total=total,
        initial=start,
        unit="B",
        unit_scale=True,
        unit_divisor=1024,
        leave=False,
        disable=None,
    ) as bar:
        yield lambda done: bar.update(done - bar.n)
