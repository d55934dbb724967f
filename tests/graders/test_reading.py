"""Files as people save them score like clean ones; the rest are refused with the cause."""

import gzip

import pytest

from graders import Grader, evaluate, limits
from tests.archives import zip_of

GRADER = Grader.from_dict({"key": ["id"], "targets": ["sale price"], "metric": "mae"})
ANSWERS = "id,sale price\nNA,1\n007,2\ncafe,3\n7,4\n"
CLEAN = "id,sale price\n7,4.5\nNA,1.5\ncafe,3.0\n007,-1.0\n"
SCORE = (0.5 + 0.5 + 0 + 3) / 4
INDEXED = ",id,sale price\n0,7,4.5\n1,NA,1.5\n2,cafe,3.0\n3,007,-1.0\n"


# name: (content, part of the notice, whether upstream lacks the repair)
REPAIRED = {
    "bom": (CLEAN.encode("utf-8-sig"), "byte-order mark", False),
    "utf-16": (CLEAN.encode("utf-16"), "UTF-16", True),
    "utf-16-unmarked": (CLEAN.encode("utf-16-be"), "UTF-16", True),
    "crlf": (CLEAN.replace("\n", "\r\n"), "line ends", False),
    "cr": (CLEAN.replace("\n", "\r"), "line ends", False),
    "cr-cr-lf": (CLEAN.replace("\n", "\r\r\n"), "line ends", False),
    "semicolons": (CLEAN.replace(",", ";"), "semicolons", True),
    "tabs": (CLEAN.replace(",", "\t"), "tabs", True),
    "decimal-commas": (CLEAN.replace(",", ";").replace(".", ","), "Decimal commas", True),
    "quoted-commas": ('id,sale price\n7,"4,5"\nNA,"1,5"\ncafe,3\n007,-1\n', "Decimal commas", True),
    "header-spelling": (CLEAN.replace("id,sale price", " ID , Sale_Price"), "header", True),
    "index-column": (INDEXED, "pandas index", False),
    "blank-rows": (CLEAN.replace("\nNA", "\n\n,\n  \nNA") + "\n\n", "5 blank rows", False),
    "leading-blank": ("\n\n" + CLEAN, "2 rows above the header", False),
    "title": ('My "best model, by id\n\n' + CLEAN, "2 rows above the header", True),
    "code-fence": (f"```csv\n{CLEAN}```\n", "code fence", True),
    "trailing-commas": (CLEAN.replace("5\n", "5,,\n"), "past the last column", True),
    "minus-sign": (CLEAN.replace("-", "−"), "minus signs", True),
    "gzip": (gzip.compress(CLEAN.encode()), "gzip", True),
    "dense-gzip": (gzip.compress((CLEAN + "\n" * 50_000).encode()), "gzip", True),
    "zip": (zip_of({"out/a.csv": CLEAN, "__MACOSX/out/._a.csv": "x"}), "zip", True),
}

REFUSED = {
    "empty": (b"", "is empty"),
    "only-spaces": (b" \n\n", "is empty"),
    "header-only": ("id,sale price", "no rows"),
    "no-header": (CLEAN.split("\n", 1)[1], "No header was found"),
    "column-twice": ("id,sale price,sale price\n7,1,2\n", "more than once in the header"),
    "bare-decimal-commas": (CLEAN.replace(".", ","), "4 rows with more cells"),
    "last-row-too-wide": (CLEAN.rstrip() + ",5", "row 5 has 3"),
    "all-rows-too-wide": ("id,sale price\n" + "7,4,5\n" * 5000, "At least 1,000 rows"),
    "endless-row": ("id,sale price\n" + "," * 100_000, "Row 2 passes the limit of 5,000 columns"),
    "endless-later-row": (CLEAN + "," * 1_000_000, "Row 6 passes the limit of 5,000 columns"),
    "open-quote": (CLEAN.replace("NA", '"NA'), "Row 3 opens a quote"),
    "thousands": ('id,sale price\n7,"4,500"\nNA,1\ncafe,3\n007,1\n', "ambiguous"),
    "mixed-marks": ("id;sale price\n7;4,5\nNA;1.500\ncafe;3\n007;1\n", "decimal point"),
    "lost-zeros": (CLEAN.replace("007", "07"), "only in leading zeros"),
    "padded-ids": (CLEAN.replace("NA", "NA "), "only in the spaces around them"),
    "zero-byte": (CLEAN.replace("NA", "N\0"), "line 3 holds a zero byte"),
    "unknown-encoding": (b"id,sale price\n\x81,1\n", "Save it as UTF-8"),
    "cut-gzip": (gzip.compress(CLEAN.encode())[:-9], "damaged"),
    "cut-zip": (zip_of({"a.csv": CLEAN})[:-30], "damaged"),
    "two-in-zip": (zip_of({"a.csv": CLEAN, "b.csv": CLEAN}), "exactly one CSV"),
    "nested-archive": (gzip.compress(gzip.compress(CLEAN.encode())), "inside an archive"),
    "workbook": (zip_of({"[Content_Types].xml": "x"}), "workbook"),
    "parquet": (b"PAR1\x15\x04", "Parquet"),
    "overflow": (
        CLEAN.replace("4.5", "1e308").replace("1.5", "1e308"),
        "past the limit of ±1e+150",
    ),
}


@pytest.fixture
def grade(tmp_path):
    def run(content, answers=ANSWERS):
        (tmp_path / "answers").write_bytes(answers.encode())
        data = content.encode() if isinstance(content, str) else content
        (tmp_path / "upload").write_bytes(data)
        return evaluate(GRADER, tmp_path / "upload", tmp_path / "answers")

    return run


@pytest.mark.parametrize("content", [CLEAN, CLEAN.rstrip(), CLEAN.replace("NA", '"NA"')])
def test_a_clean_file_needs_no_notice(grade, content):
    result = grade(content)
    assert (result.score, result.problems, result.notices) == (SCORE, (), ())


@pytest.mark.parametrize("name", REPAIRED)
def test_a_repair_keeps_the_score_and_is_reported(grade, name):
    content, wording, beyond_upstream = REPAIRED[name]
    result = grade(content)
    assert result.score == SCORE, result.problems
    [notice] = [notice for notice in result.notices if wording in notice]
    assert ("Upstream" in notice) == beyond_upstream


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "windows-1252"])
def test_accented_ids_match_in_any_encoding(grade, encoding):
    content = CLEAN.replace("cafe", "café€").encode(encoding)
    result = grade(content, ANSWERS.replace("cafe", "café€"))
    assert result.score == SCORE
    assert (f"read as {encoding}" in " ".join(result.notices).lower()) == (encoding != "utf-8")


@pytest.mark.parametrize(
    ("content", "score"),
    [
        ('y, id\ncat, a\n"5"" nail", b\n, c\n', 1),
        ('id, y\na, cat\nb, "5"" nail"\nc, \n', 1),
        ('id, y\na, cat\nb,"5"" nail"\nc,\n', 0.66667),
        ('id,y\na, cat\nb, 5" nail\nc,\n', 0.33333),
    ],
    ids=["before-ids", "before-text", "on-some-rows", "not-in-the-header"],
)
def test_a_space_after_every_separator_is_no_part_of_a_cell(tmp_path, content, score):
    text = {"name": "text", "optional": True}
    grader = Grader(("id",), ("y",), "accuracy", cells=text, answers={"y": text})
    (tmp_path / "answers").write_text('id,y\na,cat\nb,"5"" nail"\nc,\n')
    (tmp_path / "upload").write_text(content)
    result = evaluate(grader, tmp_path / "upload", tmp_path / "answers")
    assert result.score == score
    assert any("space after each separator" in notice for notice in result.notices) == (score == 1)


def test_repairs_combine(grade):
    text = "Results\n" + INDEXED.replace(",", "\t").replace(".", ",").replace("id", "Id")
    assert grade(gzip.compress(text.replace("\n", "\r\n").encode("utf-16"))).score == SCORE


@pytest.mark.parametrize("name", REFUSED)
def test_a_refusal_names_its_cause(grade, name):
    content, cause = REFUSED[name]
    result = grade(content)
    assert result.score is None
    assert cause in " ".join(result.problems)


def test_quotes_and_line_ends_inside_cells_are_kept(grade):
    answers = 'id,sale price\n"5"" nail",1\n"a,\nb",2\n"c\rd",3\n'
    assert grade('id,sale price\n"c\rd",6\n5" nail,1\n"a,\nb",2\n', answers).score == 1


def test_a_refusal_lists_every_kind_of_problem_with_spreadsheet_row_numbers(grade):
    result = grade("Title\nid,sale price\n7,abc\n\n7,inf\nx,\nNA,1\n")
    assert result.problems == (
        "2 ids missing from `id`: '007', 'cafe'.",
        "1 id in `id` not in the test set: 'x' (row 6).",
        "1 id repeated in `id`: '7' (row 5).",
        "`sale price` is not a number on 1 row: row 3 ('abc').",
        "`sale price` is empty or missing on 1 row: row 6 ('').",
        "`sale price` is infinite on 1 row: row 5 ('inf').",
    )


def test_examples_are_few_and_short(grade):
    rows = "".join(f"{number}{'x' * 5000},{'y' * 5000}\n" for number in range(100))
    problems = grade("id,sale price\n" + rows).problems
    assert "and 97 more" in problems[-1]
    assert max(map(len, problems)) < 500


def test_an_absent_file_or_a_folder_is_refused(tmp_path):
    answers = tmp_path / "answers"
    answers.write_bytes(ANSWERS.encode())
    assert evaluate(GRADER, tmp_path / "absent", answers).problems == ("The file does not exist.",)
    assert evaluate(GRADER, tmp_path, answers).problems == ("The path is a folder, not a file.",)


@pytest.mark.parametrize(
    ("limit", "value", "content", "wording"),
    [
        ("MAX_SUBMISSION_BYTES", 1024, CLEAN * 100, "larger than the limit of 1 KiB"),
        ("MAX_UNPACKED_BYTES", 1024, gzip.compress(b"a" * 2000), "unpacks to more than"),
        ("MAX_UNPACKED_BYTES", 1024, zip_of({"a.csv": "a" * 2000}), "unpacks to more than"),
        ("MAX_ARCHIVE_MEMBERS", 2, zip_of(dict.fromkeys("abc", "")), "limit of 2 files"),
        ("MAX_LINE_BYTES", 100, CLEAN + "a" * 101 + "\n", "Line 6 is longer than"),
        ("MAX_HEADER_BYTES", 100, "a" * 101 + CLEAN, "header is longer than"),
        ("MAX_COLUMNS", 2, INDEXED, "limit of 2 columns"),
        ("MAX_ROWS", 4, CLEAN + "8,1\n", "limit of 4 rows"),
        ("MAX_ROWS", 4, (CLEAN * 9).replace("\n", "\r"), "limit of 4 rows"),
        ("MAX_CELLS", 8, INDEXED, "8 cells"),
    ],
    ids=lambda value: value if str(value).startswith("MAX_") else "",
)
def test_a_passed_limit_is_named(grade, monkeypatch, limit, value, content, wording):
    monkeypatch.setattr(limits, limit, value)
    assert grade(CLEAN).score == SCORE
    assert wording in grade(content).problems[0]
