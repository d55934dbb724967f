"""Kaggle's raw table becomes a competition in a suite, and then gets a second version."""

import csv
import hashlib

from playwright.sync_api import expect

from benchmark import catalog
from tests import images, needs
from tests.pages import assert_sound

UPSTREAM = "mlebench/checkout/mlebench/competitions/spaceship-titanic"


def press(page, name, role="button"):
    page.get_by_role(role, name=name, exact=True).click()


def follow(page, name):
    """The link is there once the step's background work is done."""
    expect(page.get_by_role("link", name=name, exact=True)).to_be_visible()
    assert_sound(page)
    press(page, name, "link")


def check_and_send(page):
    press(page, "Run the checks")
    expect(page.locator(".finding").first).to_be_visible()
    expect(page.locator(".finding.failed")).to_have_count(0)
    follow(page, "Continue to review")
    press(page, "Send for review")


def approve(page, title):
    page.goto("/staff/")
    expect(page.get_by_role("row", name=title)).to_contain_text("Your review")
    follow(page, title)
    for box in page.get_by_role("group", name="I have confirmed").get_by_role("checkbox").all():
        box.check()
    assert_sound(page)
    press(page, "Approve")


def cryosleepers(path):
    """Whoever slept was transported: right for about 71%."""
    test = needs.shared("mlebench/data/spaceship-titanic/prepared/private/test.csv")
    with test.open() as file:
        rows = list(csv.DictReader(file))
    guesses = {row["PassengerId"]: str(row["CryoSleep"] == "True") for row in rows}
    path.write_text("PassengerId,Transported\n" + "\n".join(map(",".join, guesses.items())))
    return sum(guesses[row["PassengerId"]] == row["Transported"] for row in rows) / len(rows)


def test_a_raw_table_becomes_a_graded_competition(page, reviewers_page, site, engine, tmp_path):
    upstream = needs.shared(UPSTREAM)
    press(page, "Staff", "link")
    follow(page, "New competition")
    page.get_by_label("Id", exact=True).fill("voyage")
    page.get_by_label("Title").fill("The Voyage")
    page.get_by_label("Category").fill("Tabular")
    page.get_by_label("Complexity").select_option("low")
    page.locator("[name=licence]").fill("CC BY 4.0")
    press(page, "Start the draft")

    raw = needs.shared("mlebench/data/spaceship-titanic/raw/train.csv")
    page.get_by_label("Raw files").set_input_files(raw)
    press(page, "Upload")
    follow(page, "Continue to recipe")
    page.get_by_label("Id column").select_option("PassengerId")
    page.get_by_role("group", name="Targets").get_by_label("Transported").check()
    page.get_by_label("Seed").fill("0")
    press(page, "Prepare the data")
    expect(page.get_by_text("7,823 training rows and 870 test rows")).to_be_visible()
    follow(page, "Continue to grader")
    page.get_by_label("Metric").select_option("accuracy")
    assert_sound(page)
    press(page, "Save and continue")
    page.get_by_label("Leaderboard file").set_input_files(upstream / "leaderboard.csv")
    press(page, "Upload")
    gold = catalog.competitions()["spaceship-titanic"].thresholds.gold
    expect(page.get_by_text(f"{gold:.5f}")).to_be_visible()
    follow(page, "Continue to description")
    page.get_by_label("Description", exact=True).fill((upstream / "description.md").read_text())
    page.get_by_label("Obfuscated description").fill("Predict who was moved, as on Kaggle.")
    press(page, "Save and look at it")
    expect(page.locator(".callout.warning:visible")).to_contain_text("Kaggle")
    assert_sound(page)
    press(page, "Save and continue")
    check_and_send(page)

    approve(page, "The Voyage")
    expect(page.get_by_text("It waits for another operator.")).to_be_visible()
    assert page.request.get("/competitions/voyage/").status == 404
    approve(reviewers_page, "The Voyage")
    follow(reviewers_page, "Put it in a suite")
    reviewers_page.get_by_label("Id", exact=True).fill("new-worlds")
    reviewers_page.get_by_label("Title", exact=True).fill("New Worlds")
    assert_sound(reviewers_page)
    press(reviewers_page, "Build and freeze")
    expect(reviewers_page.get_by_role("heading", name="New Worlds")).to_be_visible()

    [test_table] = site.home.glob("drafts/*/*/prepared/public/test.csv")
    md5 = hashlib.md5(test_table.read_bytes()).hexdigest()
    assert f"test.csv: {md5}" in (upstream / "checksums.yaml").read_text()

    accuracy = cryosleepers(tmp_path / "submission.csv")
    page.goto("/competitions/voyage/")
    follow(page, "Upload a submission")
    page.get_by_label("Entry name").fill("Sleepers")
    page.get_by_label("Submission file").set_input_files(tmp_path / "submission.csv")
    press(page, "Upload and grade")
    expect(page.locator(".verdict")).to_have_text(f"{accuracy:.5f} No medal")
    page.goto("/suites/new-worlds/")
    expect(page.get_by_role("link", name="Sleepers")).to_be_visible()

    page.goto("/competitions/voyage/")
    follow(page, "Manage")
    assert_sound(page)
    press(page, "New version from this")
    page.get_by_label("What changes").fill("Gentler medal lines.")
    press(page, "Save and continue")
    page.get_by_role("navigation", name="Steps").get_by_role("link", name="Leaderboard").click()
    page.get_by_text("Choose the medal lines yourself").click()
    for name, line in {"Gold": 0.8, "Silver": 0.75, "Bronze": 0.7, "Median": 0.6}.items():
        page.get_by_label(name).fill(str(line))
    press(page, "Set the lines")
    page.get_by_role("navigation", name="Steps").get_by_role("link", name="Checks").click()
    check_and_send(page)
    approve(reviewers_page, "The Voyage")
    approve(page, "The Voyage")
    follow(page, "Versions, regrading and retiring")
    press(page, "Preview a regrade of 1 earlier run")
    expect(page.get_by_role("region", name="Medals that move")).to_contain_text("Bronze")
    assert_sound(page)
    press(page, "Apply to 1 run")
    expect(page.locator(".state")).to_have_text("Applied")
    medals = [site.get(f"competitions/voyage/leaderboard/?version={n}")["results"] for n in (1, 2)]
    assert [row["medal"] for [row] in medals] == [None, "bronze"]

    script = "ls /home/data; cp /home/data/sample_submission.csv /home/submission/submission.csv"
    archive = images.save(images.build_script_agent(engine, script), tmp_path / "agent.tar")
    [run] = site.launch(archive, suite="new-worlds", seeds=1)["runs"]
    assert site.ended(run)["score"] == site.get("competitions/voyage/")["sample_score"] > 0
    given = ["description.md", "sample_submission.csv", "test.csv", "train.csv"]
    assert site.get(f"runs/{run}/log/").split() == given
