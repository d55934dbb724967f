import io

import pytest

from benchmark.catalog import competitions
from benchmark.kaggle import (
    MAX_LEADERBOARD_BYTES,
    MAX_TEAMS,
    KaggleError,
    Leaderboard,
    read_leaderboard,
)
from benchmark.medals import Thresholds
from tests import needs
from tests.archives import zip_of

SCORES = [0.95, 0.9, -0.5]
DOWNLOADED = """\ufeff\
Rank,TeamId,TeamName,LastSubmissionDate,Score,SubmissionCount,TeamMemberUserNames
1,11,"Tea, ""two"" sugars","2020-01-30 08:00:00",0.95,18,"a,b"
2,12,Équipe,"2020-01-30 09:00:00",0.90,3,c
3,13,Last,"2020-01-30 10:00:00",-0.50,1,d
"""


def read(content, name=None):
    file = io.BytesIO(content.encode() if isinstance(content, str) else content)
    if name:
        file.name = name
    return read_leaderboard(file)


def test_all_82_real_leaderboards_give_the_catalogs_thresholds():
    folder = needs.shared("mlebench/checkout/mlebench/competitions")
    assert len(competitions()) == 82
    for listed in competitions().values():
        with (folder / listed.id / "leaderboard.csv").open("rb") as file:
            board = read_leaderboard(file)
        found = Thresholds.from_field(
            board.scores, lower_is_better=board.scores[0] < board.scores[-1]
        )
        assert (len(board.scores), board.notices) == (listed.teams, []), listed.id
        assert vars(found) == pytest.approx(vars(listed.thresholds), rel=1e-12), listed.id


@pytest.mark.parametrize(
    "content",
    [
        "rank,score\n1,0.95\n2,0.9\n3,-0.5\n",
        "Score,Rank\r\n-0.5,10\r\n0.95,1\r\n0.9,2\r\n",
        "rank,score\n0,0.95\n1,0.9\n2,-0.5\n",
        "scoreNullable,teamId,hasTeamName,submissionDate,score,hasScore\n"
        + "".join(f"{s},{n},True,2020-01-30,{s},True\n" for n, s in enumerate(SCORES)),
        DOWNLOADED,
        DOWNLOADED[1:].encode("cp1252"),
        zip_of({"pets-privateleaderboard-2024-05-15T08:00:00.csv": DOWNLOADED}),
        zip_of({"a-publicleaderboard.csv": "score\n1", "a-privateleaderboard.csv": DOWNLOADED}),
        "Public Score,Private Score\n0.1,0.95\n0.3,0.9\n0.2,-0.5\n",
        "0.95\n.9\n−5e-1",
        "AUC\n0.95\n0.9\n-0.5\n",
        "Final standings\n\n RANK \t Score \n1st\t0.95\n\n2nd\t0.9\n3rd\t-0.5\n".encode("utf-16"),
    ],
    ids=range(12),
)
def test_every_layout_gives_the_scores_best_first(content):
    assert read(content) == Leaderboard(SCORES, [])


@pytest.mark.parametrize(
    "content",
    [
        "rank;score\n1;0,95\n2;0,9\n3;-0,5\n",
        'rank,score\n1,"0,95"\n2,"0,9"\n3,"-0,5"\n',
        "score\n0,95\n0,9\n-0,5\n",
        "0,95\n0,9\n-0,5\n",
    ],
)
def test_decimal_commas_are_read_with_a_notice(content):
    assert read(content) == Leaderboard(SCORES, ["Decimal commas were read as decimal points."])


@pytest.mark.parametrize("content", ['score\n999\n"1,234.5"\n', "rank;score\n1;999\n2;1.234,5\n"])
def test_thousands_are_told_from_decimals(content):
    assert read(content).scores == [999, 1234.5]


def test_teams_without_a_score_and_the_hosts_benchmarks_are_left_out():
    board = read(DOWNLOADED + "4,14,Late,,,0,e\n,15,Out,,N/A,0,f\n0,16,sample.csv,,0.5,1,\n")
    assert board == Leaderboard(
        SCORES, ["2 teams without a score: left out.", "1 benchmark at rank 0: left out."]
    )


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (DOWNLOADED, "pets-publicleaderboard-2024-05-15T08_00_00.csv"),
        (zip_of({"pets-publicleaderboard.csv": DOWNLOADED}), "pets.zip"),
        ("Public leaderboard\n" + DOWNLOADED, None),
        ("PublicScore\n0.95\n0.9\n-0.5\n", None),
    ],
    ids=["name", "member", "title", "column"],
)
def test_signs_of_the_public_board_get_a_notice(content, name):
    board = read(content, name)
    assert board.scores == SCORES
    assert ["public leaderboard" in notice for notice in board.notices] == [True]


def test_a_competition_about_something_public_gets_no_notice():
    assert read(DOWNLOADED, "/public/public-transport-privateleaderboard.csv").notices == []


def test_scores_in_no_order_are_kept_so_with_a_notice():
    board = read("score\n2\n3\n1\n")
    assert board.scores == [2, 3, 1]
    assert ["not in order" in notice for notice in board.notices] == [True]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("rank,score\n", "no scores"),
        ("rank,score\n1,\n", "no scores"),
        ("AUC\n", "needs a header"),
        ("score\n0.00000\n0.00000\n", "Every score .* is 0"),
        ("score\n1\ninf\n", "Line 3: the score 'inf' is not a finite number"),
        ("score\n1\nNaN\n", "Line 3: the score 'NaN'"),
        ("score\n1e999\n", "Line 2: the score '1e999'"),
        ("score\n1_0\n", "Line 2: the score '1_0'"),
        ("score\n" + "1" * 10_000, "Line 2: the score '111"),
        ("score\n0.5\n0,4\n", "Line 3 has a decimal comma, '0,4', and line 2 a decimal point"),
        ('score\n"1,234"\n"2,345"\n', "may mark decimals or thousands"),
        ("rank,score\n1,0,95\n", "Line 2 has 3 cells"),
        ("rank,score\n1,0.9\nsecond,0.8\n", "Line 3: the rank 'second'"),
        ("rank,points\n1,0.9\n", "missing: `Score`"),
        ("score,score\n1,2\n", "more than once"),
        ("team,points\na,0.9\n", "needs a header with a `score` column"),
        ("1,95\n2,90\n", "needs a header with a `score` column"),
        ("1,0.95\n1,0.95\n", "needs a header with a `score` column"),
        ("TeamId,Score\n7,0.5\n7,0.6\n", "Line 3 repeats team '7' of line 2"),
        ("Next Page Token = abc\nteamId,score\n7,0.5\n", "one page of a longer leaderboard"),
        ('name,score\n"open,0.9\nb,0.8\n', "line 2 is never closed"),
        ("version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
    ],
    ids=lambda value: value[:30],
)
def test_a_board_that_cannot_give_medal_lines_is_refused_with_the_cause(content, message):
    with pytest.raises(KaggleError, match=message):
        read(content)


def test_teams_and_bytes_are_limited():
    assert len(read("score\n" + "1\n" * MAX_TEAMS).scores) == MAX_TEAMS
    for heading in ("score\n", "AUC\n", ""):
        with pytest.raises(KaggleError, match="limit of 100,000 teams"):
            read(heading + "1\n" * (MAX_TEAMS + 1))
    with pytest.raises(KaggleError, match="limit of 32 MiB"):
        read(b"1" * (MAX_LEADERBOARD_BYTES + 1))
