"""Meta Kaggle's list, and users' proposals."""

import pytest

from tests.drafts import FACTS, Flow, file_of
from webapp.accounts.models import AuditEvent
from webapp.vetting import candidates
from webapp.vetting.models import Candidate

HEADER = "Slug,Title,HostSegmentTitle,DeadlineDate,TotalTeams,EvaluationAlgorithmName,Overview\n"
ROWS = """\
orchards,Orchard <b>Yields</b>,Featured,03/04/2019 23:59:00,1200,MAE,Predict the crop.
whales,Whale Calls,Research,05/06/2013 23:59:00,90,AUC,
apples,Apples,Playground,05/06/2015 23:59:00,90,AUC,
homework,Homework,Community,01/02/2020 23:59:00,12,AUC,
future,Future,Featured,01/02/2999 23:59:00,12,AUC,
"""
URL = "/staff/candidates/"


def load(operator, text=HEADER + ROWS):
    return operator.post(
        URL, {"do": "load", "file": file_of("Competitions.csv", text)}, follow=True
    )


def listed(operator, query=""):
    return [each.slug for each in operator.get(f"{URL}?{query}").context["page"]]


def propose(client, address):
    return client.post("/proposals/", {"address": address, "argument": "It is hard."}, follow=True)


@pytest.fixture
def loaded(operator, apples):
    return load(operator)


def test_only_finished_competitions_outside_the_community_are_candidates(loaded, operator):
    assert "Of 5 competitions, 3 are candidates, 1 are community ones and 1" in loaded.text
    assert "Orchard &lt;b&gt;Yields" in loaded.text
    assert listed(operator) == ["orchards", "whales"]
    assert listed(operator, "state=added") == ["apples"]


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ("q=whale+auc", ["whales"]),
        ("segment=Featured", ["orchards"]),
        ("teams=100", ["orchards"]),
        ("since=2014&state=any", ["orchards", "apples"]),
        ("teams=many&q=%00", ["orchards", "whales"]),
    ],
)
def test_candidates_are_filtered(loaded, operator, query, found):
    assert listed(operator, query) == found


def test_a_rejection_needs_a_reason_and_outlasts_a_newer_list(loaded, operator):
    sent = {"do": "reject", "candidates": ["whales", "apples"]}
    assert "Give a reason." in operator.post(URL, sent | {"reason": " "}).text
    operator.post(URL, sent | {"reason": "Too few teams."})
    load(operator, HEADER + ROWS.replace("Whale Calls", "Whales"))
    whales = Candidate.objects.get(state="rejected")
    assert (whales.title, whales.reason) == ("Whales", "Too few teams.")
    assert AuditEvent.objects.get(action="turned-down").subject == "whales"
    operator.post(f"{URL}whales/restore/")
    assert listed(operator) == ["orchards", "whales"]


def test_another_file_is_refused_and_changes_nothing(operator):
    assert "errorlist" in load(operator, "Id,UserName\n1,x\n").text
    assert not Candidate.objects.exists()


def test_a_proposer_follows_the_answer(loaded, owner, stranger, operator, work):
    assert "Waiting" in propose(owner, "https://www.kaggle.com/c/Orchards/overview").text
    propose(owner, "unlisted")
    assert listed(operator) == ["orchards", "unlisted", "whales"]
    assert listed(operator, "proposed=on") == ["orchards", "unlisted"]
    assert "orchards" not in stranger.get("/proposals/").text

    assert 'value="orchards"' in operator.get("/staff/drafts/new/?candidate=orchards").text
    url = operator.post("/staff/drafts/new/?candidate=orchards", FACTS).url
    flow = Flow(operator, work, pk=url.split("/")[3])
    assert flow.draft.description == "Predict the crop."
    assert "Being vetted" in owner.get("/proposals/").text
    flow.send("review", do="reject", reason="Its licence forbids it.")
    assert "Its licence forbids it." in owner.get("/proposals/").text


def test_proposals_are_checked_and_limited(owner, apples, monkeypatch):
    monkeypatch.setattr(candidates, "MAX_WAITING_PROPOSALS", 2)
    assert "names no Kaggle competition" in propose(owner, "https://example.org/c/x").text
    assert "already on the site" in propose(owner, "APPLES").text
    propose(owner, "one")
    assert "already proposed" in propose(owner, "One").text
    propose(owner, "two")
    assert "the most at one time" in propose(owner, "three").text
    assert sorted(Candidate.objects.values_list("pk", flat=True)) == ["one", "two"]
