"""Private entries, teams' entries, disclosures, and the count of other tries."""

import json

import pytest
from django.core.exceptions import ValidationError
from django.core.files.storage import default_storage
from django.core.files.uploadedfile import SimpleUploadedFile

from tests.archives import zip_of
from webapp.entries.models import Agent, Entry
from webapp.entries.tracks import get_or_create_local_track
from webapp.quotas.upload_limits import stored_bytes
from webapp.submissions import agents, launching

JSON = {"content_type": "application/json"}
BOARDS = ("/api/v1/suites/fruit/leaderboard/", "/api/v1/competitions/apples/leaderboard/")


def on_boards(client):
    return [[row["name"] for row in client.get(url).json()["results"]] for url in BOARDS]


def test_a_private_entry_reaches_the_boards_when_published(
    client, owner, fruit, apples, pears, upload
):
    entry = upload(apples, 1, private=True).entry
    upload(pears, 9)  # the entry stays private without being asked again
    assert on_boards(client) == on_boards(owner) == [[], []]
    page = owner.get(entry.get_absolute_url())
    assert [(row.rank, row.standing.any_medal) for row in page.context["suite_rows"]] == [
        (None, 50)
    ]
    curve = owner.get(f"/api/v1/entries/{entry.pk}/pass-at-k/?suite=fruit").json()
    assert curve["results"] == [{"k": 1, "value": 50}]

    assert owner.post(f"/api/v1/entries/{entry.pk}/publish/").json()["is_private"] is False
    assert on_boards(client) == [["mine"], ["mine"]]
    assert "owner</strong> published" in client.get(entry.get_absolute_url()).text
    assert owner.post(f"/api/v1/entries/{entry.pk}/publish/").status_code == 400


def test_a_public_entry_cannot_become_private(owner, apples, upload):
    entry = upload(apples, 1).entry
    with pytest.raises(ValidationError, match="is public, and stays so"):
        upload(apples, 2, private=True)
    owner.patch(f"/api/v1/entries/{entry.pk}/", {"is_private": True, "name": "x"}, **JSON)
    assert list(Entry.objects.values_list("is_private", "name", "runs__seed")) == [
        (False, "mine", 1)
    ]


def test_an_archive_keeps_its_team_and_privacy(owner, team, apples, work):
    line = json.dumps({"competition_id": "apples", "submission_path": "a.csv"})
    file = SimpleUploadedFile("a.zip", zip_of({"runs.jsonl": line, "a.csv": "id,y\na,1\nb,1\n"}))
    owner.post("/archives/new/", {"name": "group", "file": file, "team": team.pk, "private": "on"})
    work()
    entry = Entry.objects.get()
    assert (entry.team, entry.is_private, entry.runs.get().uploaded_bytes) == (team, True, 13)


def test_the_public_page_counts_every_other_try(
    client, owner, teammate, stranger, team, apples, pears, upload
):
    shown = upload(apples, 1, name="best", team=team).entry
    public = upload(apples, 9, name="teammate's", team=team, by=teammate).entry
    upload(apples, 9, name="kept quiet", team=team, private=True)
    upload(apples, 9, name="outside the team", private=True)
    upload(pears, 9, name="other competition", team=team)
    upload(apples, 9, name="someone else's", by=stranger)
    counted = client.get(f"/api/v1/entries/{shown.pk}/").json()["other_entries"]
    assert counted == {"count": 3, "unlisted": 2, "listed": [public.pk]}
    page = client.get(shown.get_absolute_url()).text
    assert "Orchard has made 3 other entries on these competitions, 2 of them not public" in page
    assert ("teammate&#x27;s" in page, "kept quiet" in page) == (True, False)


def test_teammates_add_seeds_to_one_entry_and_leavers_lose_it(
    owner, teammate, stranger, team, apples, upload
):
    first, second = (
        upload(apples, 1, team=team, by=each, private=True) for each in (owner, teammate)
    )
    assert (second.entry, second.seed, second.uploader) == (first.entry, 2, teammate.user)
    assert upload(apples, 1, private=True).entry != first.entry
    with pytest.raises(ValidationError, match="not a member"):
        upload(apples, 1, team=team, by=stranger)
    team.memberships.filter(user=owner.user).delete()
    assert owner.get(first.get_absolute_url()).status_code == 404
    assert teammate.get(first.get_absolute_url()).status_code == 200


def test_a_teams_agent_runs_for_that_team(teammate, team, agent, apples):
    launch = {"agent": agent.pk, "competitions": ["apples"], "seeds": 1, "models_used": "None"}
    assert teammate.post("/api/v1/entries/", launch, **JSON).status_code == 400
    Agent.objects.update(team=team)
    made = teammate.post("/api/v1/entries/", launch, **JSON).json()
    assert (made["team"], made["owner"], made["models_used"]) == ("Orchard", "teammate", "None")


def test_a_changed_disclosure_stays_in_the_history(client, owner, apples, upload):
    entry = upload(apples, 1).entry
    url = f"/entries/{entry.pk}/disclosures/"
    assert client.get(entry.get_absolute_url()).text.count("Not stated") == 4
    owner.post(url, {"outside_data": "<b>ImageNet</b> weights"})
    assert not entry.decisions.exists()
    owner.post(url, {"outside_data": "None"})
    page = client.get(entry.get_absolute_url()).text
    assert "Before, on outside data: &lt;b&gt;ImageNet&lt;/b&gt; weights" in page
    too_long = {"outside_data": "x" * 1001}
    assert owner.patch(f"/api/v1/entries/{entry.pk}/", too_long, **JSON).status_code == 400
    assert "at most 1000" in owner.post(url, too_long).text


def test_the_launch_form_shows_the_cost_and_launches_nothing(owner, agent, fruit):
    owner.user.has_quotas = True
    owner.user.save()
    track = get_or_create_local_track()
    chosen = {"name": "x", "suite": "fruit", "seeds": 3, "track": track.pk}
    hours = 6 * track.cpus * track.time_limit_s / 3600
    for url, more in (
        (f"/agents/{agent.pk}/cost/", {}),
        (agent.get_absolute_url(), {"estimate": ""}),
    ):
        page = owner.post(url, chosen | more).text
        assert f"This costs up to {hours:g} CPU-hours" in page
        assert "ask an operator for more" in page
    assert "Choose a suite" in owner.post(f"/agents/{agent.pk}/cost/", {"seeds": "x"}).text
    assert not Entry.objects.exists()


def test_an_image_can_be_removed_once_its_runs_have_ended(
    owner, agent, apples, finish, django_capture_on_commit_callbacks
):
    Agent.objects.update(state="ready", digest="sha256:1")
    agent.refresh_from_db()
    copy, launched = (
        agents.submit_agent(owner=owner.user, name=name, from_agent=agent) for name in "ab"
    )
    Agent.objects.update(state="ready")
    entry = launching.launch_entry(owner=owner.user, agent=launched, versions=[apples], seeds=[1])
    with django_capture_on_commit_callbacks(execute=True):
        for each in (agent, copy, launched):
            page = owner.post(f"/agents/{each.pk}/remove-image/", follow=True).text
    assert "have not ended" in page
    assert default_storage.exists(agent.archive.name)
    assert Agent.objects.exclude(archive="").get().uploaded_bytes == agent.uploaded_bytes > 0
    with pytest.raises(ValidationError, match="removed"):
        launching.launch_entry(owner=owner.user, agent=copy, versions=[apples], seeds=[1])

    finish(entry.runs.get(), 1)
    with django_capture_on_commit_callbacks(execute=True):
        owner.post(f"/agents/{launched.pk}/remove-image/")
    assert (default_storage.exists(agent.archive.name), stored_bytes(owner.user)) == (False, 0)
    assert owner.get(f"/api/v1/entries/{entry.pk}/").json()["image_digest"] == "sha256:1"
    assert apples.standings.get().medals == 1


def test_removing_an_unshared_image_deletes_its_file(
    owner, agent, django_capture_on_commit_callbacks
):
    Agent.objects.update(state="ready")
    with django_capture_on_commit_callbacks(execute=True):
        owner.post(f"/agents/{agent.pk}/remove-image/")
    assert not default_storage.exists(agent.archive.name)


def test_a_teammates_tries_count_wherever_they_were_made(client, teammate, team, apples, upload):
    shown = upload(apples, 9, name="ours", team=team).entry
    upload(apples, 1, name="rehearsal", by=teammate, private=True)
    upload(apples, 1, name="ours", team=team, by=teammate)
    for _ in ("a member", "one who has left"):
        assert client.get(f"/api/v1/entries/{shown.pk}/").json()["other_entries"]["count"] == 1
        team.memberships.filter(user=teammate.user).delete()


def test_forgetting_the_team_does_not_publish_a_private_entrys_twin(team, apples, upload):
    upload(apples, 1, team=team, private=True)
    with pytest.raises(ValidationError, match="Orchard has a private entry of this name"):
        upload(apples, 1)
    assert Entry.objects.count() == 1


def test_a_browsers_line_ends_are_no_change_of_a_disclosure(owner, apples, upload):
    entry = upload(apples, 1).entry
    owner.patch(f"/api/v1/entries/{entry.pk}/", {"models_used": "one\ntwo"}, **JSON)
    owner.post(f"/entries/{entry.pk}/disclosures/", {"models_used": "one\r\ntwo"})
    assert (Entry.objects.get().models_used, entry.decisions.count()) == ("one\ntwo", 0)
