import random
import shutil
import traceback
import tracemalloc
from types import SimpleNamespace

import pytest

from benchmark.disk import SPARE_BYTES
from benchmark.kaggle import (
    KaggleError,
    Leaderboard,
    api,
    download_data,
    fetch_leaderboard,
    leaderboards,
)
from tests.kaggle_server import SIGNATURE, Competition, Cut, Reply, error

MIB = 1024**2
ARCHIVE = random.Random(0).randbytes(6 * MIB + 7)
SCORES = [round(1 - n / 1000, 3) for n in range(450)]
PARTIAL = (".pets.etag", ".pets.part")
SIGN_IN_PAGE = Reply(200, b"<html>Sign in</html>", {"Content-Type": "text/html"})


@pytest.fixture(autouse=True)
def pets(kaggle):
    kaggle.competitions["pets"] = Competition(archive=ARCHIVE, scores=SCORES)
    return kaggle.competitions["pets"]


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "raw").mkdir()
    return tmp_path / "raw"


def failed_download(folder, slug="pets", leaves=()):
    with pytest.raises(KaggleError) as caught:
        download_data(slug, folder)
    assert sorted(path.name for path in folder.iterdir()) == list(leaves)
    assert SIGNATURE not in "".join(traceback.format_exception(caught.value))
    return str(caught.value)


def test_the_archive_is_downloaded_with_progress(kaggle, folder):
    progress = []
    path = download_data("pets", folder, lambda _, *counts: progress.append(counts))
    assert list(folder.iterdir()) == [path] == [folder / "pets.zip"]
    assert path.read_bytes() == ARCHIVE
    assert (progress[0], progress[-1]) == ((0, len(ARCHIVE)), (len(ARCHIVE), len(ARCHIVE)))
    assert "Authorization" not in kaggle.calls_to("file")[0].headers


def test_the_archive_is_never_held_in_memory(pets, folder):
    download_data("pets", folder)  # loads the client
    pets.archive = bytes(64 * MIB)
    tracemalloc.start()
    path = download_data("pets", folder)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert path.stat().st_size == 64 * MIB
    assert peak < 8 * MIB


def test_a_cut_download_goes_on_from_where_it_stopped_as_long_as_it_advances(kaggle, folder):
    kaggle.fail("file", *[Cut(after=MIB)] * 5, error(503))
    assert download_data("pets", folder).read_bytes() == ARCHIVE
    ranges = [call.headers.get("Range") for call in kaggle.calls_to("file")]
    assert ranges == [None, *(f"bytes={n * MIB}-" for n in (1, 2, 3, 4, 5, 5))]


def test_an_expired_address_is_renewed_and_loses_nothing(kaggle, folder):
    kaggle.fail("file", Cut(after=2 * MIB), Reply(403))
    assert download_data("pets", folder).read_bytes() == ARCHIVE
    assert len(kaggle.calls_to("DownloadDataFiles")) == 2
    assert kaggle.calls_to("file")[-1].headers["Range"] == f"bytes={2 * MIB}-"


def test_a_server_that_serves_no_parts_is_read_from_the_start(kaggle, folder):
    kaggle.fail("file", Cut(after=2 * MIB), Reply(403), None, Reply(416))
    assert download_data("pets", folder).read_bytes() == ARCHIVE


def test_two_versions_of_an_archive_are_never_joined(kaggle, pets, folder):
    kaggle.fail("file", Cut(after=2 * MIB))
    changed = ARCHIVE[::-1][: 3 * MIB]
    path = download_data("pets", folder, lambda *_: setattr(pets, "archive", changed))
    assert path.read_bytes() == changed


@pytest.mark.parametrize("has_changed", [False, True])
def test_a_later_call_resumes_a_download_that_failed(kaggle, pets, folder, waits, has_changed):
    kaggle.fail("file", Cut(after=2 * MIB), *[Cut()] * 3)
    assert "was cut" in failed_download(folder, leaves=PARTIAL)
    assert waits == [1, 4, 15]
    if has_changed:
        pets.archive = ARCHIVE[::-1]
    assert download_data("pets", folder).read_bytes() == pets.archive
    assert ("Range" in kaggle.calls_to("file")[-1].headers) != has_changed
    assert list(folder.iterdir()) == [folder / "pets.zip"]


@pytest.mark.parametrize("call", ["GetCompetition", "file"])
def test_a_silent_server_is_given_up_on(call, kaggle, folder, monkeypatch):
    monkeypatch.setattr(api, "TIMEOUT_S", 0.2)
    kaggle.fail(call, *[Cut(after=5, stall=True)] * 4)
    assert "stalled" in failed_download(folder)


def test_a_download_that_is_interrupted_at_its_end_is_not_fetched_again(kaggle, folder):
    def interrupt(step, done, total):
        if done:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        download_data("pets", folder, interrupt)
    assert not (folder / "pets.zip").exists()
    kaggle.fail("file", *[Cut()] * 9)
    (folder / ".pets.part").write_bytes(ARCHIVE)  # a slow machine reports before the end
    assert download_data("pets", folder).read_bytes() == ARCHIVE


@pytest.mark.parametrize(
    ("room", "needs", "leaves"),
    [([5 * MIB], "6 MiB", ()), ([9 * MIB, 8 * MIB, 0], "1 MiB", PARTIAL)],
)
def test_a_disk_that_is_or_becomes_too_full_stops_the_download(
    room, needs, leaves, folder, monkeypatch
):
    free = iter(room)
    monkeypatch.setattr(
        shutil, "disk_usage", lambda _: SimpleNamespace(free=SPARE_BYTES + next(free))
    )
    assert f"no room for the data of `pets`: it needs {needs} more" in failed_download(
        folder, leaves=leaves
    )


def test_a_folder_that_cannot_be_made_is_named(folder):
    (folder / "file").touch()
    with pytest.raises(KaggleError, match="file cannot be written to"):
        download_data("pets", folder / "file")


def test_rules_that_are_not_accepted_get_the_address_of_their_page(pets, folder):
    pets.rules_accepted = False
    assert "Accept them at https://www.kaggle.com/competitions/pets/rules" in failed_download(
        folder
    )


def test_another_refusal_is_not_blamed_on_the_rules(kaggle, folder):
    kaggle.fail("DownloadDataFiles", error(403, "Phone verification required"))
    message = failed_download(folder)
    assert "Phone verification required" in message
    assert "rules" not in message


def test_withdrawn_data_is_told_from_an_unknown_competition(pets, folder):
    pets.archive = None
    assert "no data for `pets`" in failed_download(folder)
    assert "no competition `pest`" in failed_download(folder, "pest")


def test_a_path_is_no_slug(kaggle, folder):
    assert "names no Kaggle competition" in failed_download(folder, "../pets")
    assert kaggle.calls == []


@pytest.mark.parametrize(
    ("call", "reply", "message"),
    [
        ("GetCompetition", SIGN_IN_PAGE, "not one of Kaggle's API"),
        ("GetCompetition", Reply(200, {"deadline": 7}), "not one of Kaggle's API"),
        ("GetCompetition", Reply(200, {"code": 401, "message": "No"}), "refused the credentials"),
        ("GetCompetition", Reply(404, {"error": {"code": 404}}), "no competition `pets`"),
        ("file", SIGN_IN_PAGE, "not one of Kaggle's API"),
        ("file", Reply(200), "sent 0 of"),
    ],
)
def test_odd_answers_are_explained(call, reply, message, kaggle, folder):
    kaggle.fail(call, reply)
    assert message in failed_download(folder)


def test_an_endpoint_that_is_no_address_is_named(folder, monkeypatch):
    monkeypatch.setenv("KAGGLE_API_ENDPOINT", "nonsense")
    assert "KAGGLE_API_ENDPOINT" in failed_download(folder)


def test_every_page_of_the_private_leaderboard_is_fetched(pets):
    pets.rules_accepted = False
    progress = []
    board = fetch_leaderboard("pets", lambda _, *counts: progress.append(counts))
    assert board == Leaderboard(SCORES, [])
    assert progress == [(0, 450), (200, 450), (400, 450), (450, 450)]


def test_a_rate_limit_or_a_fault_between_pages_is_waited_out(kaggle, waits):
    kaggle.fail("GetLeaderboard", None, error(429, Retry_After=7), error(500), Cut(after=9))
    assert fetch_leaderboard("pets").scores == SCORES
    assert waits == [7, 4, 15]


@pytest.mark.parametrize(
    ("reply", "message", "tries"),
    [
        (error(429), "limiting this account's requests. Try again later", 4),
        (error(429, Retry_After=3570), "Try again in 60 min", 1),
        (Reply(502, b"<html>"), r"server failed \(502\)", 4),
    ],
)
def test_retries_are_bounded(reply, message, tries, kaggle):
    kaggle.fail("GetLeaderboard", *[reply] * 9)
    with pytest.raises(KaggleError, match=message):
        fetch_leaderboard("pets")
    assert len(kaggle.calls_to("GetLeaderboard")) == tries


@pytest.mark.parametrize(
    ("deadline", "message"),
    [("2999-01-01T00:00:00.000Z", "runs until 2999-01-01"), (None, "has no deadline")],
)
def test_a_competition_that_has_not_ended_has_no_private_leaderboard(deadline, message, pets):
    pets.deadline = deadline
    with pytest.raises(KaggleError, match=message):
        fetch_leaderboard("pets")


def test_a_board_that_may_be_the_public_one_or_is_short_gets_notices(pets):
    pets.scores = pets.public_scores = [0.9, 0.8, None]
    pets.team_count = 40
    board = fetch_leaderboard("pets")
    assert board.scores == [0.9, 0.8]
    public, short, unscored = board.notices
    assert "equals the public one's" in public
    assert "counts 40 teams, but its leaderboard lists 3" in short
    assert unscored == "1 team without a score: left out."


def test_a_public_board_that_cannot_be_had_does_not_lose_the_private_one(kaggle):
    kaggle.fail("GetLeaderboard", None, None, None, error(403))
    board = fetch_leaderboard("pets")
    assert board.scores == SCORES
    assert ["could not be compared" in notice for notice in board.notices] == [True]


@pytest.mark.parametrize(
    ("scores", "message"),
    [([], "no scores"), (["0.00000"] * 3, "is 0"), ([1, "Infinity"], "Rank 2: the score")],
)
def test_a_useless_board_is_refused(scores, message, pets):
    pets.scores = scores
    with pytest.raises(KaggleError, match=message):
        fetch_leaderboard("pets")


def test_paging_cannot_go_on_for_ever(kaggle, monkeypatch):
    first_again = Reply(200, {"submissions": [{"score": "1"}], "nextPageToken": "from-200"})
    kaggle.fail("GetLeaderboard", None, first_again)
    with pytest.raises(KaggleError, match="twice"):
        fetch_leaderboard("pets")
    monkeypatch.setattr(leaderboards, "MAX_TEAMS", 300)
    with pytest.raises(KaggleError, match="limit of 300 teams"):
        fetch_leaderboard("pets")
