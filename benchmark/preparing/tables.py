"""Reading and validating a recipe's tables, with the graders' reader but not its size limits."""

from __future__ import annotations

import csv
import io
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import psutil

from benchmark.preparing.errors import PreparationError
from benchmark.preparing.parquet import is_parquet, parquet_as_csv
from benchmark.preparing.recipe import NO_ID_ADVICE, Recipe
from graders import limits
from graders.cells import MISSING_WORDS
from graders.errors import Unreadable
from graders.lazy import pl
from graders.reading import Table, layout
from graders.reading.decoding import to_utf8
from graders.reading.formats import read_bytes
from graders.reading.header import Header, find_header, locate_columns
from graders.reading.table import parse_rows, to_table
from graders.report import Report, column_names, join_examples, plural, quoted
from graders.units import describe_bytes

MEMORY_PER_BYTE = 2
MEMORY_PER_CELL = 24
MAX_WHOLE_NUMBER_CLASSES = 50  # more distinct whole numbers are taken for a quantity
INDEX_NAMES = ("", "Unnamed: 0")
_WITH_DECIMAL_COMMA = r"^[+-]?[0-9]+(,[0-9]+)?([eE][+-]?[0-9]+)?$"
# A plain space is not among these, since it also separates the labels of a list.
_GROUPING = "'’\u00a0\u2009\u202f"
_UNITS = r"%\p{Sc}"
_AMBIGUOUS = r"^[+-]?(?:[0-9]+|[1-9][0-9]{0,2},[0-9]{3})$"
_WITH_UNIT = rf"^[-+0-9.,\s{_GROUPING}{_UNITS}]+$"


@dataclass(frozen=True)
class Rows:
    name: str  # the table's, as the recipe has it
    frame: pl.DataFrame
    numbers: pl.Series  # as a spreadsheet shows them

    def reject_rows(self, column: str, where: pl.Series, problem: str, advice: str) -> None:
        """Raise `PreparationError`, with examples, if `where` is true for any row."""
        if not where.any():
            return
        positions = where.arg_true()
        examples = (
            f"row {self.numbers[position]:,} ({quoted(self.frame[column][position])})"
            for position in positions.head(limits.MAX_EXAMPLES)
        )
        raise PreparationError(
            f"{self.name}: {column_names([column])} {problem} on {plural(len(positions), 'row')}: "
            f"{join_examples(examples, len(positions))}. {advice}"
        )

    def require_filled(self, column: str, advice: str) -> pl.Series:
        self.reject_rows(column, is_empty(self.frame[column]), "is empty", advice)
        return self.frame[column]


def read_rows(
    recipe: Recipe, path: Path, wanted: Sequence[str], notices: list[str], *, name: str
) -> Rows:
    report = _RawDataReport()
    added = recipe.id if recipe.number_rows else ()
    wanted = [column for column in dict.fromkeys(wanted) if column not in added]
    table = _read_raw_table(path, wanted, report, name=name)
    if recipe.verbatim and (table.separator != "," or is_parquet(path)):
        raise PreparationError(f"{name} is not separated by commas. Remove `verbatim`.")
    frame = _with_row_numbers(table.frame, added[0], name=name) if added else table.frame
    if recipe.decimal_comma or table.separator != ",":
        numbers = [
            each for each in frame if each.name not in recipe.id and _has_decimal_commas(each)
        ]
        if recipe.decimal_comma:
            frame = frame.with_columns(column.str.replace(",", ".") for column in numbers)
        elif numbers:
            report.note(
                f"{column_names([column.name for column in numbers])} may have decimal commas, "
                "which were kept. Set `decimal_comma: true` to publish points instead."
            )
    rows = Rows(name, frame, table.row_numbers)
    targets = [_plain_numbers(recipe, rows, target, report) for target in recipe.targets]
    rows = replace(rows, frame=frame.with_columns(targets))
    notices += [f"{name}: {notice}" for notice in report.notices]
    _check_ids(recipe, rows)
    _check_targets(recipe, rows)
    return rows


def is_empty(column: pl.Series) -> pl.Series:
    return column.str.strip_chars().fill_null("") == ""


def clean_column_names(names: Sequence[str]) -> list[str]:
    stripped = [name.strip() for name in names]
    if repeated := [name for name, count in Counter(stripped).items() if name and count > 1]:
        raise Unreadable(f"The header has {column_names(repeated)} more than once. Rename one.")
    return stripped


def has_leading_spaces(names: Sequence[str]) -> bool:
    """Whether a space follows each separator, as in `id, label`."""
    return all(name.startswith(" ") for name in names[1:])


def _has_decimal_commas(column: pl.Series) -> bool:
    if not column.str.contains(",", literal=True).any():
        return False
    return bool((column.str.contains(_WITH_DECIMAL_COMMA) | column.is_in(MISSING_WORDS)).all())


def _with_row_numbers(frame: pl.DataFrame, column: str, *, name: str) -> pl.DataFrame:
    if column in frame:
        raise PreparationError(
            f"{name} already has {column_names([column])}, so `number_rows` cannot add it. Give "
            "another name under `id`."
        )
    numbers = pl.int_range(1, frame.height + 1, eager=True).cast(pl.String).alias(column)
    return pl.DataFrame([numbers, *frame])


def _plain_numbers(recipe: Recipe, rows: Rows, target: str, report: Report) -> pl.Series:
    """The target without thousands separators. No grader reads a number formatted for show."""
    column = rows.frame[target]
    if not column.str.contains(f"[,{_GROUPING}{_UNITS}]").any():
        return column
    trimmed = column.str.strip_chars()
    written = trimmed.filter(~trimmed.is_in(["", *MISSING_WORDS]))
    if written.str.contains(_AMBIGUOUS).all():
        advice = "Remove them if they mark thousands, or set `decimal_comma: true`."
        rows.reject_rows(target, trimmed.str.contains(","), "has an ambiguous comma", advice)
    if written.str.contains(_WITH_UNIT).all() and written.n_unique() > MAX_WHOLE_NUMBER_CLASSES:
        advice = "Write plain numbers, since no metric reads these."
        rows.reject_rows(target, trimmed.str.contains(f"[{_UNITS}]"), "has a unit", advice)
    for group, point in ((f"[,{_GROUPING}]", "."), (f"[.{_GROUPING}]", ",")):
        pattern = rf"^[+-]?(?:[0-9]+|[1-9][0-9]{{0,2}}(?:{group}[0-9]{{3}})+)(?:[{point}][0-9]+)?$"
        if written.str.contains(pattern).all() and written.str.contains(group).any():
            if recipe.verbatim:
                advice = "Remove it, or `verbatim`."
                where = trimmed.str.contains(group)
                rows.reject_rows(target, where, "has a thousands separator", advice)
            report.note(f"The thousands separators in {column_names([target])} were removed.")
            return trimmed.str.replace_all(group, "").str.replace(",", ".")
    return column


def _check_ids(recipe: Recipe, rows: Rows) -> None:
    first, target = recipe.id[0], recipe.targets[0]
    is_header = (rows.frame[first] == first) & (rows.frame[target] == target)
    rows.reject_rows(first, is_header, "repeats the header", "Remove the extra header.")
    keys = pl.DataFrame([rows.require_filled(name, "Give every row an id.") for name in recipe.id])
    if not recipe.repeated_ids:
        repeats = keys.to_series().is_duplicated() if keys.width == 1 else keys.is_duplicated()
        problem = "is repeated" if keys.width == 1 else "is repeated, with the rest of the id,"
        advice = (
            "Remove the repeats, or list under `id` all the columns that tell rows apart. "
            f"{NO_ID_ADVICE}."
        )
        rows.reject_rows(first, repeats, problem, advice)


def _check_targets(recipe: Recipe, rows: Rows) -> None:
    if recipe.empty_targets:
        return
    advice = "Remove unlabelled rows, or set `empty_targets: true` if that is an answer."
    for name in recipe.targets:
        column = rows.require_filled(name, advice)
        # Among words, NA may be a class. Among numbers, it is a gap.
        missing = column.is_in(MISSING_WORDS)
        if missing.any() and not column.filter(~missing).cast(pl.Float64, strict=False).has_nulls():
            rows.reject_rows(name, missing, "lacks its number", advice)


class _RawDataReport(Report):
    """Upstream's grader has no part in reading raw data, so repairs do not mention it."""

    def repaired(self, message: str) -> None:
        self.note(message)


def _read_raw_table(path: Path, wanted: Sequence[str], report: Report, *, name: str) -> Table:
    """Read every column as text or null. The `wanted` ones must exist, and get these spellings."""
    size = path.stat().st_size
    _require_memory(size * (1 + MEMORY_PER_BYTE), subject=name)
    try:
        is_large = size > limits.MAX_SUBMISSION_BYTES
        if is_parquet(path):
            data = parquet_as_csv(path)
            size = len(data)
        else:
            data = to_utf8(path.read_bytes() if is_large else read_bytes(path, report), report)
        header = find_header(data, wanted, report)
        names = _column_names(header, wanted, report)
        cells = data.count(header.separator.encode()) + data.count(b"\n")
        _require_memory(size * MEMORY_PER_BYTE + cells * MEMORY_PER_CELL, subject=name)
        body = _parse_body(data, header)
        del data
        # Gathering from one chunk is five times faster. A column at a time spares memory.
        for position in range(body.width):
            body.replace_column(position, body.to_series(position).rechunk())
        kept = _kept_columns(names, body, wanted, report)
        return to_table(body, replace(header, names=names), kept, report)
    except Unreadable as error:
        raise PreparationError(f"{name}: {error}") from None


def _require_memory(size: int, *, subject: str) -> None:
    available = psutil.virtual_memory().available
    if size > available:
        raise PreparationError(
            f"{subject} needs about {describe_bytes(size)} of memory, but only "
            f"{describe_bytes(available)} is free. Prepare it on a larger machine."
        )


def _column_names(header: Header, wanted: Sequence[str], report: Report) -> list[str]:
    names = header.names
    if has_leading_spaces(names):
        line = header.separator.join(names)
        names = next(csv.reader([line], delimiter=header.separator, skipinitialspace=True))
        names = names if len(names) == len(header.names) else header.names
    names = clean_column_names(names)
    if unusable := [name for name in names if not _is_usable_name(name)]:
        raise Unreadable(f"A column cannot be named {column_names(unusable[:1])}. Rename it.")
    found = locate_columns(replace(header, names=names), wanted, report, {})
    if report.problems:
        raise Unreadable(" ".join(report.problems))
    for name, position in found.items():
        names[position] = name
    return names


def _is_usable_name(name: str) -> bool:
    """polars takes `^…$` for a pattern, and loses the column unless that matches its own name."""
    if not (name.startswith("^") and name.endswith("$")):
        return True
    return bool(pl.Series([name]).str.contains(name, strict=False).any())


def _kept_columns(
    names: list[str], body: pl.DataFrame, wanted: Sequence[str], report: Report
) -> dict[str, int]:
    kept = {}
    for position, name in enumerate(names):
        if position == 0 and name in INDEX_NAMES and name not in wanted:
            report.note("The first column looks like a pandas index, and was left out.")
        elif name:
            kept[name] = position
        elif (body[str(position)].str.strip_chars() != "").any():
            raise Unreadable(f"Column {position + 1:,} has values but no name. Name or remove it.")
    return kept


def _parse_body(data: bytes, header: Header) -> pl.DataFrame:
    body = None
    quoted = b'"' in data
    if (
        not has_leading_spaces(header.names)
        and layout.is_standard(data, header, quoted=quoted)
        and _is_rectangular(data, header)
    ):
        body = parse_rows(data, header, {}, quoted=quoted, skip_lines=header.row)
    if body is None:
        body = parse_rows(
            _rewrite_as_standard_csv(data, header), header, {}, quoted=True, skip_lines=1
        )
    if body is None:
        raise Unreadable("The rows below the header cannot be read as CSV.")
    return body


def _is_rectangular(data: bytes, header: Header) -> bool:
    """Whether every line has the header's width. polars would fill a short one with nulls."""
    separator = header.separator.encode()
    content = bytes(range(256)).translate(None, b'"\n' + separator)
    row = separator * (len(header.names) - 1) + b"\n"
    end = len(data) - len(tail := data[-1024:]) + len(tail.rstrip(b"\r\n"))
    in_quotes, unfinished = False, b""
    for start in range(header.body_offset, end, layout.BLOCK_BYTES):
        block = data[start : min(start + layout.BLOCK_BYTES, end)]
        pieces = block.translate(None, content).split(b'"')
        marks = unfinished + b"".join(pieces[in_quotes::2])
        in_quotes ^= len(pieces) % 2 == 0
        whole = row * (len(marks) // len(row))
        if not marks.startswith(whole):
            return False
        unfinished = marks[len(whole) :]
    return unfinished + b"\n" == row


def _rewrite_as_standard_csv(data: bytes, header: Header) -> bytes:
    """The slow path. Returns a line to skip, and then each row as standard CSV."""
    csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_LINE_BYTES))
    source = io.BytesIO(data)
    source.seek(header.body_offset)
    rows = csv.reader(
        io.TextIOWrapper(source, encoding="utf-8", newline=""),
        delimiter=header.separator,
        skipinitialspace=has_leading_spaces(header.names),
        strict=True,
    )
    target = io.BytesIO()
    text = io.TextIOWrapper(target, encoding="utf-8", newline="")
    # With CRLF as the terminator, the writer quotes cells that hold either character.
    writer = csv.writer(text, delimiter=header.separator, lineterminator="\r\n")
    writer.writerow(["header"])
    number = header.row
    try:
        for number, cells in enumerate(rows, start=header.row + 1):
            is_whole = len(cells) == len(header.names)
            writer.writerow(cells if is_whole else _fit_row(cells, header, number))
    except csv.Error:
        raise Unreadable(
            f"Row {number + 1:,} has a quote that is never closed, or text after a closing one. "
            "Inside a quoted cell, write a quote twice."
        ) from None
    text.flush()
    return target.getvalue()


def _fit_row(cells: list[str], header: Header, number: int) -> list[str]:
    """Pad or cut a row to the header's width. Only empty cells may be added or dropped."""
    width = len(header.names)
    named = max(position for position, name in enumerate(header.names, start=1) if name.strip())
    is_blank = not "".join(cells).strip()
    if not is_blank and (len(cells) < named or "".join(cells[width:]).strip()):
        raise Unreadable(
            f"Row {number:,} has {plural(len(cells), 'cell')}, but the header has {width:,}. "
            f"Give every row all its cells, and put quotes around a cell that holds "
            f"{header.separator!r} or a line break."
        )
    return cells[:width] + [""] * (width - len(cells))
