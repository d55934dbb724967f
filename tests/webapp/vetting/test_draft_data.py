"""Giving a draft its raw data, recipe, grader and leaderboard."""

import io
import tarfile
from pathlib import Path

import pytest
import yaml
from django.apps import apps
from django.utils.html import escape

from tests.archives import tar_of, zip_of
from tests.drafts import RECIPE, SCORES, Flow, file_of, orchards
from tests.kaggle_server import Competition, KaggleServer
from webapp.accounts.models import AuditEvent
from webapp.operations.inventory import referenced_files
from webapp.vetting.models import Draft, DraftTask
from webapp.vetting.tasks import work_on_draft

FORM = {"id": "id", "targets": ["crop"], "method": "random", "test_percent": 10, "seed": 0}


def tar_with_link():
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        link = tarfile.TarInfo("train.csv")
        link.type, link.linkname = tarfile.SYMTYPE, "../../secret-key"
        archive.addfile(link)
    return buffer.getvalue()


def state_of(flow, settings):
    stored = [path for top in ("drafts", "files/raw") for path in settings.HOME.glob(f"{top}/**/*")]
    values = Draft.objects.values().get(pk=flow.pk) | {"updated_at": None}
    return values, sorted(stored), AuditEvent.objects.count()


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        ("a.zip", zip_of({"../train.csv": "id,y\na,1\n"}), "leads out"),
        ("a.tar", tar_of({"/train.csv": b"id,y\na,1\n"}), "leads out"),
        ("a.tar", tar_with_link(), "link"),
        ("a.zip", zip_of({"train.csv": orchards()})[:-40], "zip"),
        ("train.csv", b"\x89PNG\r\n\x1a\n\0\0", "no table that can be read"),
    ],
    ids=["escaping", "absolute", "link", "cut", "no table"],
)
def test_a_bad_upload_is_explained_and_changes_nothing(flow, settings, name, content, said):
    flow.fill()
    before = state_of(flow, settings)
    page = flow.upload(content, name)
    assert "failed, and nothing was changed" in page
    assert said in DraftTask.objects.last().problem
    assert state_of(flow, settings) == before


@pytest.mark.parametrize(
    ("recipe", "said"),
    [
        ("table: [", "malformed"),
        (RECIPE + "spilt: {}", "spilt"),
        (RECIPE.replace("crop", "crap"), "crap"),
        (RECIPE.replace("train.csv", "../../../secret-key"), "secret-key"),
    ],
)
def test_a_wrong_recipe_is_explained_kept_for_mending_and_changes_nothing(
    flow, settings, recipe, said
):
    flow.fill()
    before = state_of(flow, settings)
    page = flow.prepare(recipe.strip())
    errors = "".join(line for line in page.splitlines() if "error" in line)
    assert said in errors
    assert f"{escape(recipe.strip())}</textarea>" in page
    assert state_of(flow, settings) == before


@pytest.mark.parametrize(
    "more", ["split: {test_fraction: }", "split: {test_fraction: x}", "split:", "hide:", "split: 3"]
)
def test_the_recipes_page_opens_whatever_was_last_tried(flow, more):
    flow.upload(orchards())
    flow.prepare(RECIPE + more)
    assert "Prepare the data" in flow.page("recipe")


def test_too_many_files_are_refused_by_their_number(flow, operator):
    uploads = [file_of(f"{number}.csv", "a,b") for number in range(101)]
    response = operator.post(f"/staff/drafts/{flow.pk}/data/", {"do": "upload", "uploads": uploads})
    assert (response.status_code, "at most 100 files" in response.text) == (400, True)


def test_replaced_files_are_deleted(flow, settings):
    flow.fill()
    flow.prepare(RECIPE + "split: {seed: 1}")
    assert len(list(flow.draft.folder.iterdir())) == 2
    flow.upload(zip_of({"wrapped/train.csv": orchards()}), "all.zip")
    assert flow.draft.data is None
    assert [path.name for path in flow.draft.folder.rglob("*.csv")] == ["train.csv"]
    assert list(settings.HOME.glob("files/raw/*")) == []


def test_the_form_writes_a_recipe_and_keeps_what_it_cannot_show(flow):
    flow.upload(orchards())
    flow.prepare(RECIPE + "sample: {crop: 7}")
    page = flow.send("recipe", **FORM | {"test_percent": 25, "drop": ["sun"], "renumber_ids": "on"})
    assert "<strong>450</strong> training rows and <strong>150</strong> test rows" in page
    assert yaml.safe_load(flow.draft.recipe)["sample"] == {"crop": 7}
    data = flow.draft.data
    assert (data.folder / data.test).read_text().startswith("id,rain\n1,")
    assert (data.folder / data.sample_submission).read_text().startswith("id,crop\n1,7\n")
    assert 'name="test_percent" value="25"' in page


def test_column_names_that_yaml_would_misread_survive_the_form(flow):
    rows = "".join(f"{n},{n % 7},{n % 3},{n % 2}\n" for n in range(100))
    flow.upload("no,1.10,<i>,null\n" + rows)
    page = flow.send("recipe", **FORM | {"id": "no", "targets": ["null"], "hide": ["1.10"]})
    data = flow.draft.data
    assert (data.folder / data.test).read_text().startswith("no,<i>\n")
    assert "<i>" not in page


def test_a_secret_seed_is_repeatable_differs_between_drafts_and_is_never_shown(
    flow, operator, work
):
    digests = []
    for each in (flow, flow, Flow(operator, work, competition_id="other")):
        each.upload(orchards())
        each.send("recipe", **FORM | {"seed": ""})
        digests.append(each.draft.manifest.digest)
    assert digests[0] == digests[1] != digests[2]
    seed = flow.draft.secret_seed
    assert int(seed) > 2**64
    shown = flow.page("recipe") + flow.page("review") + operator.get("/staff/audit/").text
    files = "".join(path.read_text() for path in flow.draft.folder.rglob("*.*"))
    assert seed not in shown + files


def test_a_folder_is_read_in_place_if_it_lies_where_the_operator_allows(flow, settings, tmp_path):
    allowed, other = tmp_path / "allowed", tmp_path / "other"
    for folder in (allowed / "set", other):
        folder.mkdir(parents=True)
        (folder / "train.csv").write_text(orchards())
    (allowed / "link").symlink_to(other)
    settings.RAW_DIRS = [settings.HOME / "raw", allowed]
    for folder in (other, allowed / "link", allowed / ".." / "other", "..", settings.HOME):
        assert "Give a folder of raw data under" in flow.send("data", do="folder", folder=folder)
    assert "There is no folder" in flow.send("data", do="folder", folder=allowed / "none")
    assert "cannot be read" in flow.send("data", do="folder", folder="x" * 900)
    assert not flow.draft.tasks.exists()

    flow.send("data", do="folder", folder=allowed / "set")
    assert "540</strong> training rows" in flow.prepare()
    flow.send("review", do="reject", reason="No.")
    flow.send("review", do="clear")
    assert list((allowed / "set").iterdir()) == [allowed / "set" / "train.csv"]


def test_no_setting_opens_the_sites_own_files_as_raw_data(flow, settings):
    settings.RAW_DIRS = [Path("/")]
    for folder in (settings.HOME, settings.HOME.parent, settings.HOME / "files"):
        assert "Give a folder of raw data under" in flow.send("data", do="folder", folder=folder)


@pytest.mark.parametrize(
    ("sent", "said"),
    [
        ({"metric": "map-at-k"}, "needs the option"),
        ({"metric": "mae", "more": "optoins: {}"}, "Did you mean"),
        ({"metric": "mae", "more": "- a list"}, "Write lines of"),
        ({"metric": "mae", "more": "1: 2"}, "has no field"),
        ({"metric": "mae", "more": "options: {when: 2020-01-01}"}, "only JSON values"),
        ({"metric": "mae", "more": r'key: ["\ud800"]'}, "not valid"),
    ],
)
def test_a_wrong_grader_is_refused(flow, sent, said):
    flow.upload(orchards())
    flow.prepare()
    assert said in flow.send("grader", **sent)
    assert flow.draft.grader is None


def test_bad_leaderboards_and_lines_are_refused(flow):
    flow.fill()
    sent = {"do": "upload", "kind": "humans", "file": file_of("b.csv", "score\n0\n0\n")}
    assert "errorlist" in flow.send("field", **sent)
    assert "Give all four" in flow.send("field", do="lines", gold=1)
    assert "lower is better" in flow.send("field", do="lines", gold=4, silver=3, bronze=2, median=1)
    assert "Enter a number" in flow.send("field", do="lines", gold="nan")
    assert (flow.draft.field_scores, flow.draft.chosen_lines) == (SCORES, None)


def test_a_running_task_holds_the_draft_until_it_is_cancelled(flow, operator, work, settings):
    flow.fill()
    before = state_of(flow, settings)
    assert "<progress" in flow.upload(orchards(leaky=True), wait=False)
    assert "must end first" in flow.send("grader", metric="rmse", wait=False)
    assert "must end first" in flow.upload("a,b", wait=False)
    operator.post(f"/staff/jobs/{DraftTask.objects.last().pk}/cancel/")
    work()
    assert "was cancelled" in flow.page("data")
    assert state_of(flow, settings) == before


def test_backups_and_pruning_know_of_an_upload_that_waits_to_be_unpacked(flow):
    flow.upload(orchards(), wait=False)
    assert DraftTask.objects.get().inputs["files"]["train.csv"] in referenced_files(apps)


def test_the_end_of_a_task_reloads_only_its_own_section(flow, operator):
    flow.upload(orchards())
    url = f"/staff/jobs/{DraftTask.objects.get().pk}/?step="
    assert operator.get(url + "data")["HX-Redirect"] == f"/staff/drafts/{flow.pk}/data/"
    assert "HX-Redirect" not in operator.get(url + "description")


def test_tasks_take_turns_so_that_uploads_are_still_graded(operator, work, in_process):
    flows = [Flow(operator, work, competition_id=name) for name in "abc"]
    for flow in flows:
        flow.upload(orchards(), wait=False)
    work_on_draft(DraftTask.objects.last().pk)
    assert "Waiting for other drafts" in flows[2].page("data")
    work()
    assert all(flow.draft.raw_location for flow in flows)


def test_work_past_the_memory_cap_is_ended(operator, work, settings):
    settings.VETTING_MEMORY_BYTES = 1024**2
    assert "passed its memory cap of 1 MiB" in Flow(operator, work).upload(orchards())


def test_data_and_leaderboard_come_from_kaggle(operator, work, monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in ("KAGGLE_API_TOKEN", "KAGGLE_USERNAME", "KAGGLE_CONFIG_DIR", "XDG_CONFIG_HOME"):
        monkeypatch.delenv(name, raising=False)
    flow = Flow(operator, work)
    assert "KAGGLE_API_TOKEN" in flow.send("data", do="kaggle", address="orchards")
    assert not flow.draft.tasks.exists()

    archive = zip_of({"train.csv": orchards()})
    listed = {
        "orchards": Competition(archive=archive, scores=SCORES),
        "locked": Competition(archive=archive, rules_accepted=False),
    }
    with KaggleServer(listed) as kaggle:
        for name, value in kaggle.environment.items():
            monkeypatch.setenv(name, value)
        assert "competitions/locked/rules" in flow.send("data", do="kaggle", address="locked")
        address = "https://www.kaggle.com/competitions/orchards/data"
        assert "train.csv" in flow.send("data", do="kaggle", address=address)
        flow.send("field", do="kaggle", address="orchards")
    assert flow.draft.field_scores == SCORES
    assert [path.name for path in flow.draft.folder.rglob("*.*")] == ["train.csv"]


def test_the_form_offers_row_numbers_for_a_table_without_ids(flow):
    flow.upload("paid,PassengerId,crop\n1,2,3\n")
    assert '<option value="PassengerId" selected>' in flow.page("recipe")
    flow.upload("paid,crop\n" + "1,2\n" * 50)
    assert '<option value=" rows" selected>' in flow.page("recipe")
    page = flow.send("recipe", **FORM | {"id": " rows"})
    data = flow.draft.data
    assert (data.folder / data.test).read_text().startswith("id,paid\n1,1\n2,1\n")
    assert '<option value=" rows" selected>' in page


def test_raw_data_without_a_table_says_which_formats_are_read(flow):
    assert "CSV, TSV or Parquet" in flow.upload(b"ARROW1\0", name="train.feather")


@pytest.mark.parametrize(
    ("more", "targets", "expected"),
    [
        ("", "[rain]", ("rain",)),
        ("", "[rain, crop]", ("rain", "crop")),
        ("columns: {crop: number}", "[rain]", None),
    ],
)
def test_the_grader_follows_the_recipes_targets(flow, more, targets, expected):
    flow.upload(orchards())
    flow.prepare()
    flow.send("grader", metric="rmse", more=more)
    flow.prepare(RECIPE.replace("[crop]", targets))
    assert getattr(flow.draft.grader, "targets", None) == expected


def test_facts_that_review_needs_are_not_called_optional(flow):
    page = flow.page("facts")
    assert (page.count("needed for review"), page.count("optional")) == (3, 1)
