"""From a draft to a public version, and every way in which that must not happen."""

import re

import pytest

from tests.drafts import FACTS, RECIPE, Flow, file_of
from webapp.accounts.models import AuditEvent, User
from webapp.competitions.models import Competition
from webapp.vetting.approval import CHECKLIST, CRITERIA


def submit(client, content):
    sent = {"name": "mine", "competition": "orchards", "file": file_of("s.csv", content)}
    return client.post("/api/v1/submissions/", sent)


def failed_checks(flow):
    return [each["check"] for each in flow.draft.findings if each["verdict"] == "failed"]


def test_two_reviewers_open_a_competition_and_nothing_is_public_before(
    flow, operator, reviewer, owner, client, work
):
    flow.fill().to_review()
    answers = (flow.draft.data.folder / flow.draft.data.answers).read_text()
    assert "waits for another operator" in flow.approve(operator)
    assert "approved it already" in flow.approve(operator)
    for url in ("/competitions/orchards/", "/api/v1/competitions/orchards/"):
        assert client.get(url).status_code == 404
    assert "Orchard" not in client.get("/competitions/").text + owner.get("/submit/").text
    assert submit(owner, answers).status_code == 400

    assert "open for entries" in flow.approve(reviewer, note="Read it all.")
    listed = client.get("/api/v1/competitions/orchards/").json()
    assert listed["thresholds"] == {"gold": 0.5, "silver": 1, "bronze": 2, "median": 2.55}
    assert (listed["open"], listed["licence"], listed["metric"]) == (True, "CC BY 4.0", "MAE")
    assert listed["sample_score"] > listed["thresholds"]["median"]
    described = flow.draft.version.data.public_dir / "description.md"
    assert described.read_text() == "Predict each orchard's crop."
    run = submit(owner, answers).json()["id"]
    work()
    assert owner.get(f"/api/v1/runs/{run}/").json()["medal"] == "gold"

    trail = list(
        AuditEvent.objects.filter(draft_id=flow.draft.pk)
        .order_by("pk")
        .values_list("actor__username", "action")
    )
    assert trail[0] == ("staff", "started")
    assert trail[-4:] == [
        ("staff", "submitted"),
        ("staff", "approved"),
        ("reviewer", "approved"),
        ("reviewer", "published"),
    ]


def test_a_lone_operator_can_be_allowed_to_approve_alone(flow, operator, settings):
    flow.fill().to_review()
    flow.approve(operator)
    settings.APPROVALS = 1
    assert "open for entries" in flow.approve(operator)


def test_every_criterion_must_be_confirmed(flow, operator):
    assert len(CRITERIA) == 9
    flow.fill().to_review()
    for name, text in CHECKLIST.items():
        page = flow.approve(operator, confirmed=list(set(CHECKLIST) - {name}))
        assert f"Not confirmed: {text}." in page
    assert not flow.draft.approvals.exists()


def test_an_unfinished_draft_cannot_be_checked_reviewed_or_approved(operator, work):
    flow = Flow(operator, work, licence="")
    assert "Choose a grader." in flow.send("checks", do="run")
    page = flow.send("review", do="submit")
    assert "Fill in: licence." in page
    assert "cannot be done now" in flow.approve(operator)
    assert (flow.draft.state, flow.draft.tasks.count()) == ("draft", 0)


def test_a_leak_blocks_approval_until_it_is_overridden_in_writing(flow, operator, reviewer):
    flow.fill(leaky=True).to_review()
    [check] = failed_checks(flow)
    assert "weighed" in flow.page("checks")
    assert "Mend or override" in flow.approve(operator)
    assert "required" in flow.override(check, "  ")
    assert "have changed since" in flow.override(check, "Fine.", checked_at="2020")
    assert "has not failed" in flow.override(flow.draft.findings[0]["check"], "Fine.")
    assert "Mend or override" in flow.approve(operator)

    flow.override(check, "It is <b>meant</b> to be easy.")
    assert "It is &lt;b&gt;meant&lt;/b&gt; to be easy." in flow.page("review")
    assert "meant" in AuditEvent.objects.get(action="overrode").note
    flow.approve(operator)
    assert "open for entries" in flow.approve(reviewer)


def test_dropping_the_leaky_column_mends_the_check(flow):
    flow.fill(leaky=True).send("checks", do="run")
    flow.prepare(RECIPE + "drop: [weighed]")
    flow.send("checks", do="run")
    assert flow.draft.findings
    assert failed_checks(flow) == []


@pytest.mark.parametrize(
    "change",
    [
        lambda flow: flow.upload("id,crop\na,1\n"),
        lambda flow: flow.prepare(RECIPE + "split: {seed: 1}"),
        lambda flow: flow.send("grader", metric="rmse"),
        lambda flow: flow.set_field([1, 2, 3]),
        lambda flow: flow.send("field", do="lines", gold=1, silver=2, bronze=3, median=4),
    ],
)
def test_a_change_to_what_was_checked_clears_the_checks_and_overrides(flow, change):
    flow.fill(leaky=True).send("checks", do="run")
    flow.override(failed_checks(flow)[0], "Accepted.")
    flow.send("description", description="Other words.")
    assert flow.draft.overrides.exists()
    change(flow)
    assert not flow.draft.overrides.exists()
    assert "Run the checks." in flow.send("review", do="submit")
    assert flow.draft.state == "draft"


def test_a_draft_in_review_cannot_be_edited_and_reopening_voids_its_approvals(
    flow, operator, reviewer
):
    flow.fill().to_review()
    flow.approve(operator)
    for page in (
        flow.send("facts", **FACTS | {"title": "Other"}),
        flow.send("description", description="Other"),
        flow.send("grader", metric="rmse"),
        flow.upload("id,crop\na,1\n"),
        flow.prepare(),
        flow.set_field([1, 2]),
        flow.send("checks", do="run"),
    ):
        assert "cannot be done now" in page
    assert "required" in flow.send("review", do="reopen", reason="")
    flow.send("review", do="reopen", reason="The description is thin.")
    flow.send("description", description="Other")
    flow.send("review", do="submit")
    page = flow.approve(reviewer, round=1, note="Typed with care.")
    assert page.count("has changed since you read it") == 1
    assert 'name="round" value="2"' in page
    assert "Typed with care." in page
    flow.approve(reviewer)
    assert (flow.draft.state, flow.draft.approvals.count()) == ("in-review", 1)


def test_a_rejected_draft_stays_private_and_its_files_can_be_deleted(flow, operator, work):
    flow.fill().to_review()
    assert "Too small." in flow.send("review", do="reject", reason="Too small.")
    assert "cannot be done now" in flow.approve(operator)
    assert not Competition.objects.filter(pk="orchards").exists()
    assert list(flow.draft.folder.iterdir())
    flow.send("review", do="clear")
    assert list(flow.draft.folder.iterdir()) == []
    Flow(operator, work)
    assert "Another draft of orchards" in flow.send("review", do="reopen", reason="Again.")


@pytest.mark.parametrize(
    ("name", "refusal"),
    [("ORCHARDS", "Another draft"), ("Apples", "already on the site"), ("../x", "Use letters")],
)
def test_an_id_must_be_free_and_plain(flow, operator, apples, name, refusal):
    assert refusal in operator.post("/staff/drafts/new/", FACTS | {"competition_id": name}).text


def test_the_queue_puts_reviews_first_and_says_whose_turn_it_is(flow, operator, reviewer, work):
    Flow(operator, work, competition_id="later", title="Later")
    flow.fill().to_review()
    flow.approve(operator)
    mine, theirs = operator.get("/staff/").text, reviewer.get("/staff/").text
    assert mine.index("Orchard Yields") < mine.index("Later") < mine.index("Give it raw data.")
    assert ("Your review" in mine, "Your review" in theirs) == (False, True)
    assert "Later" not in operator.get("/staff/?state=in-review").text


def test_an_obfuscated_description_that_names_its_source_gets_a_warning(flow):
    texts = {"description": "Orchard Yields, on Kaggle."}
    page = flow.send("description", **texts, obfuscated_description="As on Kaggle: predict y.")
    assert "may give its source away:</strong> <code>Kaggle</code>" in page
    page = flow.send("description", **texts, obfuscated_description="Predict y.")
    assert "source away" not in page


def test_two_operators_edits_do_not_undo_each_other(flow):
    def seen(page):
        return re.search(r'name="seen" value="(.*?)"', page)[1]

    opened = seen(flow.page("description"))
    flow.send("description", seen=opened, description="A's", obfuscated_description="A's other")
    page = flow.send("description", seen=opened, description="B's")
    assert "Someone has changed this" in page
    assert "B&#x27;s</textarea>" in page
    assert flow.draft.description == "A's"
    flow.send("description", seen=seen(page), description="B's")
    assert (flow.draft.description, flow.draft.obfuscated_description) == ("B's", "A's other")


def test_descriptions_may_fill_their_limit_in_any_script(flow):
    text = "𠮷" * 200_000
    flow.send("description", description=text, obfuscated_description=text)
    assert flow.draft.obfuscated_description == text
    assert "at most 200000" in flow.send("description", description=text + "x")


def test_the_audit_trail_is_searched_and_exported_as_text(flow, operator):
    flow.send("review", do="reject", reason="=1+1")
    assert "=1+1" in operator.get("/staff/audit/?q=orch").text
    assert "=1+1" not in operator.get("/staff/audit/?q=other").text
    assert ",'=1+1" in operator.get("/staff/audit/?format=csv").text


@pytest.mark.parametrize("loss", [{"is_active": False}, {"is_staff": False}], ids=str)
def test_an_approval_lapses_with_its_operators_rights(flow, operator, reviewer, loss):
    flow.fill().to_review()
    flow.approve(reviewer)
    User.objects.filter(pk=reviewer.user.pk).update(**loss)
    assert "1 of 2" in flow.approve(operator)
    assert flow.draft.state == "in-review"


def test_reviewers_are_shown_the_recipe_that_made_the_data(flow):
    flow.fill()
    page = flow.prepare(RECIPE.replace("crop", "harvest"))
    assert ("did not make this data" in page, "targets: [crop]" in page) == (True, True)
    flow.to_review()
    assert flow.draft.state == "in-review"
    assert ("harvest" in flow.page("recipe"), "targets: [crop]" in flow.page("recipe")) == (
        False,
        True,
    )


def test_going_back_to_a_versions_data_goes_back_to_its_recipe(flow, operator, reviewer, work):
    second = Flow.based_on(flow.fill().publish(reviewer), operator, work)
    second.prepare(f"{RECIPE}# another split\n")
    second.send("data", do="keep")
    assert (
        "another split" not in second.client.get(f"/staff/drafts/{second.pk}/recipe/?as=yaml").text
    )
