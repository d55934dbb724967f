"""Reviewers judge flags, runs and entries, and teams reply."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from tests.inspections import inspect
from tests.webapp.conftest import letters, with_address
from webapp.entries.models import Entry, Run
from webapp.review.models import Check, Decision, Flag, Inspection

JSON = {"content_type": "application/json"}
QUEUE = "/staff/flags/"
HOSTILE = "<script>alert(1)</script>"


@pytest.fixture
def runs(fruit, apples, pears, upload):
    return [upload(apples, 0.5), upload(pears, 2)]


@pytest.fixture
def flags(runs):
    return [Flag.objects.create(run=run, kind="too-good", summary="Odd.") for run in runs]


def decide(client, flags, action, reason="The labels were read."):
    sent = {"flags": [flag.pk for flag in flags], "action": action, "reason": reason}
    return client.post(QUEUE, sent)


def rates(client):
    rows = client.get("/api/v1/suites/fruit/leaderboard/").json()["results"]
    return [row["any_medal"]["mean"] for row in rows]


def states():
    return list(Flag.objects.values_list("state", flat=True))


def test_a_flag_changes_nothing_and_clearing_it_is_on_record(client, reviewer, flags):
    assert rates(client) == [100]
    assert "too good" not in client.get(flags[0].run.entry.get_absolute_url()).text.lower()
    decide(reviewer, flags, "cleared", "The task is easy.")
    assert (rates(client), states()) == ([100], ["cleared", "cleared"])
    assert client.get("/moderation/").text.count("The task is easy.") == 2


def test_a_disqualified_run_counts_as_no_medal_until_reinstated(client, reviewer, runs, flags):
    decide(reviewer, flags[:1], "disqualified")
    assert (rates(client), states()) == ([50], ["upheld", "open"])
    shown = client.get(f"/api/v1/runs/{runs[0].pk}/").json()
    assert (shown["disqualified"], shown["score"], shown["medal"]) == (True, None, None)
    row = client.get("/api/v1/competitions/apples/leaderboard/").json()["results"][0]
    assert (row["rank"], row["best_score"], row["seeds"]) == (None, None, 1)
    report = client.get(f"/api/v1/entries/{runs[0].entry_id}/report/").json()
    assert report["total_medals"] == 1

    reviewer.post(f"/runs/{runs[0].pk}/reinstate/", {"reason": "We misread the log."})
    assert rates(client) == [100]
    history = client.get(f"/api/v1/entries/{runs[0].entry_id}/history/").json()["results"]
    assert [(line["action"], line["author"], line["run"]) for line in history] == [
        ("disqualified", "reviewer", runs[0].pk),
        ("reinstated", "reviewer", runs[0].pk),
    ]
    assert (
        "not disqualified" in reviewer.post(f"/runs/{runs[0].pk}/reinstate/", {"reason": "?"}).text
    )


def test_a_hidden_entry_shows_visitors_only_why(client, owner, reviewer, runs, flags, upload):
    entry = runs[0].entry
    Entry.objects.update(name="An insult")
    decide(reviewer, flags, "hidden", HOSTILE)
    assert (rates(client), Decision.objects.count()) == ([], 1)
    for url in (entry.get_absolute_url(), "/moderation/"):
        page = client.get(url).text
        assert ("&lt;script&gt;" in page, HOSTILE in page, "insult" in page) == (True, False, False)
    assert "off the boards" in owner.get(entry.get_absolute_url()).text
    upload(runs[0].version, 1, name="An insult")
    assert rates(client) == []
    reviewer.post(f"/entries/{entry.pk}/restore/", {"reason": "On appeal."})
    assert rates(client) == [75]


def test_the_team_is_told_and_can_reply(client, owner, reviewer, runs, flags):
    with_address(owner, reviewer)
    url = f"/entries/{runs[0].entry_id}/reply/"
    assert "No reviewer has decided" in owner.post(url, {"text": "Too early"}).text
    decide(reviewer, flags, "disqualified")
    [(address, subject, body)] = letters()
    assert (address, "disqualified" in subject) == ("owner@example.org", True)
    assert "The labels were read." in body
    owner.post(url, {"text": "They were not."})
    assert "They were not." in client.get(runs[0].entry.get_absolute_url()).text
    assert letters()[1][0] == "reviewer@example.org"
    api = f"/api/v1/entries/{runs[0].entry_id}/replies/"
    statuses = [owner.post(api, {"text": "Again."}, **JSON).status_code for _ in range(50)]
    assert statuses == [201] * 49 + [400]


@pytest.mark.parametrize("reason", ["", "  ", "x" * 2001])
def test_a_decision_needs_a_reason(reviewer, flags, reason):
    page = decide(reviewer, flags[:1], "disqualified", reason)
    assert (page.status_code, states()) == (200, ["open", "open"])
    assert 'aria-label="Tick flag 1" checked'.replace("1", str(flags[0].pk)) in page.text


def test_a_bulk_decision_is_all_or_nothing(client, reviewer, operator, flags):
    decide(operator, flags[1:], "cleared")
    page = decide(reviewer, flags, "disqualified")
    assert "judged meanwhile" in page.text
    assert "The labels were read." in page.text
    assert (rates(client), states()) == ([100], ["open", "cleared"])


def test_no_reviewer_sees_or_judges_their_own_teams_flags(reviewer, team, runs, flags):
    assert len(reviewer.get("/api/v1/flags/").json()["results"]) == 2
    Entry.objects.update(team=team)
    team.memberships.create(user=reviewer.user)
    assert reviewer.get("/api/v1/flags/").json()["results"] == []
    assert reviewer.get(flags[0].get_absolute_url()).status_code == 404
    assert "Checks" not in reviewer.get(runs[0].get_absolute_url()).text
    decide(reviewer, flags, "cleared")
    sent = {"flags": [flags[0].pk], "action": "cleared", "reason": "Mine."}
    assert reviewer.post("/api/v1/flags/decisions/", sent, **JSON).status_code == 400
    assert reviewer.post(f"/entries/{runs[0].entry_id}/hide/", sent).status_code == 403
    assert states() == ["open", "open"]


def test_decisions_on_a_private_entry_become_public_with_it(
    client, owner, reviewer, apples, upload
):
    run = upload(apples, 1, private=True)
    reviewer.post(f"/runs/{run.pk}/disqualify/", {"reason": "Typed by hand."})
    assert "Typed by hand." not in client.get("/moderation/").text
    owner.post(f"/entries/{run.entry_id}/publish/")
    assert "Typed by hand." in client.get("/moderation/").text


def test_a_check_that_was_not_made_never_reads_as_clean(reviewer, runs):
    def outcomes():
        checks = reviewer.get(f"/api/v1/runs/{runs[0].pk}/checks/").json()["results"]
        return {check["outcome"] for check in checks}

    assert outcomes() == {"pending"}
    Check.objects.all().delete()
    Inspection.objects.all().delete()  # as for runs that an earlier release graded
    assert outcomes() == {"unchecked"}
    assert "not checked" in reviewer.get(runs[0].get_absolute_url()).text
    assert "No detector has seen 2 earlier runs" in reviewer.get(f"{QUEUE}unchecked/").text
    reviewer.post(f"{QUEUE}unchecked/", {"do": "earlier"})
    assert outcomes() == {"pending"}
    Check.objects.update(outcome="unchecked")
    reviewer.post(f"{QUEUE}unchecked/?kind=rules", {"do": "again"})
    assert set(Check.objects.filter(outcome="pending").values_list("kind", flat=True)) == {"rules"}


def test_evidence_stays_text(reviewer, runs):
    quote = {"source": f"code/{HOSTILE}", "line": 3, "text": HOSTILE, "why": HOSTILE}
    evidence = {"facts": [[HOSTILE, HOSTILE]], "quotes": [quote], "runs": [runs[1].pk, 999]}
    flag = Flag.objects.create(run=runs[0], kind="rules", summary=HOSTILE, evidence=evidence)
    page = reviewer.get(flag.get_absolute_url()).text
    assert (HOSTILE in page, page.count("&lt;script&gt;"), "Pears" in page) == (False, 6, True)


def test_imported_and_unfinished_runs_cannot_be_disqualified(reviewer, apples, upload):
    run = upload(apples, 1, graded=False)
    assert "no result yet" in reviewer.post(f"/runs/{run.pk}/disqualify/", {"reason": "?"}).text
    Entry.objects.update(provenance="imported")
    assert "can be hidden" in reviewer.post(f"/runs/{run.pk}/disqualify/", {"reason": "?"}).text
    assert not Run.objects.get().is_disqualified


def test_lists_make_the_same_queries_however_long(reviewer, stranger, apples, upload, flags):
    def counts():
        found = []
        for url in (QUEUE, "/api/v1/flags/", "/moderation/", f"{QUEUE}unchecked/"):
            with CaptureQueriesContext(connection) as queries:
                assert reviewer.get(url).status_code == 200
            found.append(len(queries))
        return found

    decide(reviewer, flags[:1], "cleared")
    Check.objects.update(outcome="unchecked")
    counts()  # a token's first use is noted
    before = counts()
    for name in "abc":
        run = upload(apples, 1, name=name, by=stranger)
        more = [Flag.objects.create(run=run, kind=kind) for kind in ("duplicate", "rules")]
        decide(reviewer, more[:1], "disqualified")
    Check.objects.update(outcome="unchecked")
    assert counts() == before


@pytest.mark.parametrize("is_sent_first", [True, False])
def test_sending_a_disqualified_file_again_is_flagged(reviewer, apples, upload, is_sent_first):
    run = upload(apples, 1.5)
    again = upload(apples, "1.50", name="again") if is_sent_first else None
    inspect()
    assert not Flag.objects.exists()
    reviewer.post(f"/runs/{run.pk}/disqualify/", {"reason": "Typed by hand."})
    again = again or upload(apples, "1.50", name="again")
    inspect()
    flag = Flag.objects.get()
    assert (flag.run, flag.evidence["runs"], "voided" in flag.summary) == (again, [run.pk], True)


def test_leaving_the_team_does_not_make_a_reviewer_an_outsider(reviewer, team, apples, upload):
    team.memberships.create(user=reviewer.user)
    upload(apples, 9, team=team)
    run = upload(apples, 1, team=team, by=reviewer)
    team.memberships.filter(user=reviewer.user).delete()
    assert reviewer.post(f"/runs/{run.pk}/reinstate/", {"reason": "Mine."}).status_code == 403


def test_an_absurd_id_is_refused(reviewer, flags):
    page = reviewer.post(QUEUE, {"flags": "9" * 25, "action": "cleared", "reason": "?"})
    assert (page.status_code, "callout error" in page.text) == (200, True)


def test_a_decision_on_a_run_reaches_its_flags(reviewer, runs, flags):
    reviewer.post(f"/runs/{runs[0].pk}/disqualify/", {"reason": "Typed by hand."})
    assert (states(), Decision.objects.get().flags.get()) == (["upheld", "open"], flags[0])
    later = Flag.objects.create(run=runs[0], kind="duplicate")
    assert "Reinstate the run first" in decide(reviewer, [later], "cleared").text
    reviewer.post(f"/runs/{runs[0].pk}/reinstate/", {"reason": "On appeal."})
    assert states() == ["cleared", "open", "open"]


def test_a_flag_stays_upheld_only_while_its_sanction_stands(reviewer, runs, flags):
    decide(reviewer, flags, "hidden")
    for verb in ("disqualify", "reinstate", "disqualify"):
        reviewer.post(f"/runs/{runs[0].pk}/{verb}/", {"reason": "Why."})
        assert states() == ["upheld", "upheld"]
    reviewer.post(f"/entries/{runs[0].entry_id}/restore/", {"reason": "On appeal."})
    assert states() == ["upheld", "cleared"]
