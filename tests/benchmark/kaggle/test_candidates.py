import csv
import gzip
import io
import tracemalloc
import zipfile
from dataclasses import replace
from datetime import date

import pytest

from benchmark.kaggle import Candidate, KaggleError, candidates, parse_slug, read_candidates, tables
from tests.archives import zip_of

TODAY = date(2024, 5, 15)
ROW = {
    "Id": "1",
    "Slug": "cafe-sales",
    "Title": "Café sales",
    "Subtitle": 'Forecast "flat" whites, by shop',
    "HostSegmentTitle": "Featured",
    "EnabledDate": "01/01/2019 00:00:00",
    "DeadlineDate": "03/04/2019 23:59:00",
    "OnlyAllowKernelSubmissions": "False",
    "EvaluationAlgorithmAbbreviation": "RMSE",
    "EvaluationAlgorithmName": "Root Mean Squared Error",
    "EvaluationAlgorithmIsMax": "False",
    "TotalTeams": "1234",
    "CompetitionTypeId": "1",
    "Overview": "# Goal\n\nSell; more.",
    "Rules": "Be fair.",
    "DatasetDescription": "Two tables.",
}
CAFE = Candidate(
    slug="cafe-sales",
    title="Café sales",
    subtitle='Forecast "flat" whites, by shop',
    segment="Featured",
    metric="Root Mean Squared Error",
    lower_is_better=True,
    deadline=date(2019, 3, 4),
    teams=1234,
    is_code_only=False,
    description="# Goal\n\nSell; more.\n\nTwo tables.",
)


def export(*changes, columns=ROW, **dialect):
    text = io.StringIO()
    writer = csv.DictWriter(text, columns, extrasaction="ignore", **dialect)
    writer.writeheader()
    writer.writerows(ROW | change for change in changes or [{}])
    return text.getvalue()


def bzip2_zip():
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_BZIP2) as archive:
        archive.writestr("Competitions.csv", export())
    return packed.getvalue()


def read(content):
    content = content.encode() if isinstance(content, str) else content
    return read_candidates(io.BytesIO(content), today=TODAY)


def test_only_finished_competitions_that_are_not_community_ones_are_kept():
    screening = read(
        export(
            {},
            {"Slug": "a", "HostSegmentTitle": "Community"},
            {"Slug": "b", "HostSegmentTitle": "InClass", "DeadlineDate": "01/01/2030 00:00:00"},
            {"Slug": "ends-today", "DeadlineDate": "05/15/2024 23:59:00"},
            {"Slug": "never-ends", "DeadlineDate": ""},
            {"Slug": "ended-yesterday", "DeadlineDate": "05/14/2024 23:59:00"},
        )
    )
    assert screening.candidates == [
        CAFE,
        replace(CAFE, slug="ended-yesterday", deadline=date(2024, 5, 14)),
    ]
    assert (screening.total, screening.community, screening.unfinished) == (6, 2, 2)
    assert screening.problems == []


def test_direction_code_competitions_and_gaps_are_read():
    code = {"EvaluationAlgorithmIsMax": "TRUE", "OnlyAllowKernelSubmissions": "True"}
    gaps = dict.fromkeys(["EvaluationAlgorithmIsMax", "EvaluationAlgorithmName", "Title"], "")
    first, second = read(export(code, gaps | {"Slug": "b", "TotalTeams": ""})).candidates
    assert first == replace(CAFE, lower_is_better=False, is_code_only=True)
    assert second == replace(
        CAFE, slug="b", title="b", metric="RMSE", lower_is_better=None, teams=0
    )


def test_an_older_export_has_no_descriptions():
    assert read(export(columns=list(ROW)[:-3])).candidates == [replace(CAFE, description="")]


@pytest.mark.parametrize(
    "content",
    [
        pytest.param(export().encode("utf-8-sig"), id="byte-order mark"),
        pytest.param(export(delimiter=";").encode("cp1252"), id="European Excel"),
        pytest.param(export(delimiter="\t").encode("utf-16"), id="Unicode text"),
        pytest.param(export().replace("\r\n", "\r").replace("\n", "\r"), id="old Mac"),
        pytest.param(f"Meta Kaggle,,\n\n{export()},,,\n\n", id="title and blank rows"),
        pytest.param(export().replace("DeadlineDate", " deadline_date"), id="respelled header"),
        pytest.param(export({"TotalTeams": "1,234"}), id="thousands"),
        pytest.param(export({"TotalTeams": "1234.0"}), id="pandas"),
        pytest.param(export({"Title": "Café\0 \n sales"}), id="zero byte"),
        pytest.param(gzip.compress(export().encode()), id="gzip"),
        pytest.param(zip_of({"Competitions.csv": export()}), id="zip"),
        pytest.param(zip_of({"Tags.csv": "Id", "Competitions.csv": export()}), id="zip of several"),
    ],
)
def test_the_file_is_read_however_it_was_saved(content):
    assert read(content).candidates == [CAFE]


@pytest.mark.parametrize(
    ("written", "elsewhere"),
    [
        ("3/4/19 23:59", "1/1/19 0:00"),
        ("3/4/2019 11:59 PM", "12/25/2019 1:00 AM"),
        ("2019-03-04T23:59:00Z", "2019-12-25"),
        ("04/03/2019 23:59", "25/12/2019 23:59"),
        ("04.03.2019 23:59", "01.01.2019 23:59"),
        # A German spreadsheet takes the month for the day, and leaves what it cannot read.
        ("03.04.2019 23:59", "12/25/2019 23:59:00"),
    ],
)
def test_the_whole_column_tells_days_from_months(written, elsewhere):
    other = {"HostSegmentTitle": "Community", "DeadlineDate": elsewhere}
    assert read(export({"DeadlineDate": written}, other)).candidates == [CAFE]


def test_long_cells_are_cut_to_what_can_be_stored():
    long = ["Title", "Subtitle", "HostSegmentTitle", "EvaluationAlgorithmName", "Overview"]
    (found,) = read(export(dict.fromkeys(long, "long line\n" * 50_000))).candidates
    texts = (found.title, found.subtitle, found.segment, found.metric, found.description)
    assert [len(text) for text in texts] == [200, 200, 60, 200, 200_000]


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        ({"Slug": "../up"}, "`Slug` is '../up'"),
        ({"Slug": "s" * 101}, "not up to 100"),
        ({"Slug": "Cafe-Sales"}, "'Cafe-Sales' is already on line 2"),
        ({"DeadlineDate": "02/30/2019"}, "`DeadlineDate` is '02/30/2019'"),
        ({"TotalTeams": "9999999999"}, "`TotalTeams` is '9999999999'"),
        ({"TotalTeams": "-1"}, "`TotalTeams` is '-1'"),
        ({"EvaluationAlgorithmIsMax": "maybe"}, "'maybe', not True or False"),
    ],
)
def test_a_bad_row_is_named_by_its_line_and_the_rest_are_kept(change, problem):
    screening = read(export({}, {"Slug": "bad"} | change, {"Slug": "last"}))
    assert [candidate.slug for candidate in screening.candidates] == ["cafe-sales", "last"]
    (reported,) = screening.problems
    assert reported.startswith("Line 5: ")
    assert problem in reported


def test_rows_of_the_wrong_width_are_counted_and_only_the_first_are_listed():
    screening = read(export() + "x," * 20 + "\n" + "the rest of a long cell\n" * 99)
    assert (screening.candidates, screening.total, screening.unreadable) == ([CAFE], 101, 100)
    assert screening.problems[0] == "Line 5: it has 21 cells, and the header 16."
    assert screening.problems[30:] == ["And 70 more."]


def test_a_last_row_that_is_cut_short_is_not_taken_for_one_without_teams():
    screening = read(export()[: export().index(",1234")])
    assert (screening.candidates, screening.unreadable) == ([], 1)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty"),
        ("Id,Name\n1,x\n", "not Meta Kaggle's Competitions.csv"),
        (export(columns=["Slug", "Title", "DeadlineDate"]), "missing: `HostSegmentTitle`"),
        (bytes(range(256)) * 9, "not Meta Kaggle's"),
        (export()[: export().index("Sell")], "line 2 is never closed"),
        (zip_of({"Competitions.csv": export()})[:-30], "damaged"),
        (gzip.compress(export().encode())[:-20], "damaged"),
        (zip_of({"Tags.csv": "", "Users.csv": ""}), "holds 'Tags.csv', 'Users.csv'"),
        (zip_of({"[Content_Types].xml": ""}), "Save it as CSV"),
        (bzip2_zip(), "deflate"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 40 else "",
)
def test_a_wrong_file_is_refused_with_the_cause(content, message):
    with pytest.raises(KaggleError, match=message):
        read(content)


@pytest.mark.parametrize(
    "pack", [bytes, gzip.compress, lambda content: zip_of({"Competitions.csv": content})]
)
def test_a_file_past_the_limit_is_refused_packed_or_not(pack, monkeypatch):
    monkeypatch.setattr(candidates, "MAX_COMPETITIONS_BYTES", 2048)
    with pytest.raises(KaggleError, match="limit of 2 KiB"):
        read(pack(export({"Rules": "x" * 3000}).encode()))


@pytest.mark.parametrize(
    ("module", "limit"),
    [
        (candidates, "MAX_COMPETITIONS"),
        (tables, "MAX_ROWS"),
        (tables, "MAX_LINES"),
        (tables, "MAX_ROW_CHARACTERS"),
    ],
)
def test_rows_and_lines_are_limited(module, limit, monkeypatch):
    monkeypatch.setattr(module, limit, 100)
    with pytest.raises(KaggleError, match=r"than (the limit of )?100 "):
        read(export(*[{}] * 200))


def test_a_large_export_is_streamed_and_its_file_left_open():
    community = {"HostSegmentTitle": "Community", "Overview": ("word " * 40 + "\n") * 250}
    file = io.BytesIO(export({}, *[community] * 400).encode())
    tracemalloc.start()
    screening = read_candidates(file, today=TODAY)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert (screening.candidates, screening.community) == ([CAFE], 400)
    assert peak < file.tell() / 10


@pytest.mark.parametrize(
    "text",
    [
        " AI4Code\n",
        "https://www.kaggle.com/competitions/AI4Code",
        "http://kaggle.com/c/AI4Code/",
        "www.Kaggle.com/competitions/AI4Code/leaderboard?tab=public#top",
    ],
)
def test_a_slug_is_taken_from_any_of_its_pages(text):
    assert parse_slug(text) == "AI4Code"


@pytest.mark.parametrize(
    "text",
    [
        "",
        "two words",
        "../up",
        "s" * 101,
        "https://www.kaggle.com/datasets/kaggle/meta-kaggle",
        "https://www.kaggle.com/competitions/",
        "https://kaggle.com.example/c/titanic",
        "https://www.kaggle.com/c/" + "s" * 101,
    ],
)
def test_other_text_names_no_competition(text):
    with pytest.raises(KaggleError, match="names no Kaggle competition"):
        parse_slug(text)
