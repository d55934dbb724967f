"""The whole job, in Chromium, on real data."""

import pytest
from playwright.sync_api import expect

from tests import images, needs
from tests.site import wait_for

TITANIC, SPOOKY = "spaceship-titanic", "spooky-author-identification"
TITLES = ("Spaceship Titanic", "Spooky Author Identification")


def upload(page, file):
    page.get_by_role("link", name="Competitions", exact=True).first.click()
    page.get_by_role("link", name="Nomad2018").click()
    page.get_by_role("link", name="Upload a submission").click()
    page.get_by_label("Entry name").fill("A published agent")
    page.get_by_label("Submission file").set_input_files(
        needs.shared(f"mlebench/submissions/{file}")
    )
    page.get_by_role("button", name="Upload and grade").click()
    return page.locator(".result")


def run_agent(page, site, name, archive):
    """Three seeds on two competitions. Gives each competition's scores."""
    page.goto("/agents/new/")
    page.get_by_label("Name").fill(name)
    page.get_by_label("Image").set_input_files(archive)
    page.get_by_role("button", name="Upload the image").click()
    expect(page.locator("#live .state")).to_have_text("Ready")
    for title in TITLES:
        page.get_by_label(title).check()
    page.get_by_role("button", name="Launch").click()

    expect(page.get_by_label("Chart: pass@k").locator(".point")).to_have_count(3)  # with no reload
    expect(page.get_by_label("medal rate over time").locator(".js-line").first).to_be_attached()
    entry = site.get(f"entries/{page.url.split('/')[-2]}/")
    page.locator(".chip").first.click()
    expect(page.get_by_role("log")).to_contain_text("Submission is valid.")
    for competition in (TITANIC, SPOOKY):
        page.goto(f"/competitions/{competition}/")
        row = page.get_by_role("row").filter(has_text=name)
        expect(row).to_contain_text("verified")
        expect(row).to_contain_text("3 of 3")

    runs = [site.get(f"runs/{run_id}/") for run_id in entry["runs"]]
    return [
        [run["score"] for run in runs if run["competition"] == each] for each in (TITANIC, SPOOKY)
    ]


@pytest.mark.usefixtures("real_data")
def test_a_real_submission_wins_its_gold(page):
    result = upload(page, "nomad2018-agent.csv")
    expect(result.locator(".verdict")).to_have_text("0.05373 Gold")
    expect(result).to_contain_text("5th among 879 human teams")


@pytest.mark.usefixtures("real_data")
def test_a_file_for_another_test_set_is_refused_with_the_cause(page):
    result = upload(page, "nomad2018-wrong-test-set.csv")
    expect(result).to_contain_text("No score")
    expect(result).to_contain_text("another test set: this one has 240 rows")


@pytest.mark.usefixtures("real_data")
def test_the_scikit_learn_agent_beats_both_sample_submissions(page, site, engine, tmp_path):
    image = images.build_bundled(engine, "scikit_learn", images.python_base(engine))
    accuracies, losses = run_agent(page, site, "Learner", images.save(image, tmp_path / "a.tar"))
    assert min(accuracies) > site.get(f"competitions/{TITANIC}/")["sample_score"]
    assert max(losses) < site.get(f"competitions/{SPOOKY}/")["sample_score"]
    wait_for(lambda: not site.leftovers(engine), "the sandboxes to be removed")


@pytest.mark.usefixtures("real_data")
def test_a_bare_busybox_agent_is_graded_too(page, site, engine, tmp_path):
    image = images.build_bundled(engine, "minimal", images.busybox_base(engine))
    scores = run_agent(page, site, "Busybox", images.save(image, tmp_path / "a.tar"))
    assert scores == [[0.50345] * 3, [1.08468] * 3]  # upstream's scores for the samples


def test_the_starter_board_has_its_curves_at_phone_width(page):
    page.set_viewport_size({"width": 375, "height": 700})
    page.goto("/suites/starter/")
    ranked = page.get_by_role("region", name="Board").locator("tbody tr").count()
    assert ranked >= 3
    expect(page.locator(".chart .legendtext")).to_have_count(ranked)
    assert page.evaluate("document.documentElement.scrollWidth") == 375


def test_a_live_page_keeps_its_buttons_and_the_readers_place(page, site, engine, tmp_path):
    image = images.build_script_agent(engine, "while true; do date; sleep 0.3; done")
    archive = images.save(image, tmp_path / "agent.tar")
    [run] = site.launch(archive, competitions=["starter-wine"], seeds=1)["runs"]
    page.goto(f"/runs/{run}/")
    button = page.get_by_role("button", name="Cancel this run")
    button.focus()
    button.hover()
    page.mouse.down()
    lines = page.get_by_role("log")  # by now the page has gained whole sections
    expect(lines).to_be_visible()
    expect(lines).not_to_have_text(lines.inner_text())
    expect(button).to_be_focused()
    page.once("dialog", lambda dialog: dialog.accept())
    page.mouse.up()
    expect(page.locator(".result .state")).to_have_text("Cancelled")


def test_a_page_that_has_come_to_rest_asks_no_more(page, site):
    sample = page.request.get("/competitions/starter-wine/data/sample_submission.csv").body()
    run = site.ended(site.submit("starter-wine", sample))["id"]
    polling = f'<div id="live" hx-get="/runs/{run}/" hx-trigger="every 1s" hx-swap="morph">'

    def as_if_unfinished(route):
        response = route.fetch()
        route.fulfill(response=response, body=response.text().replace('<div id="live">', polling))

    page.clock.install()
    page.route(f"**/runs/{run}/", as_if_unfinished, times=1)
    page.goto(f"/runs/{run}/")
    expect(page.locator("#live:not([hx-get]):not(.htmx-settling)")).to_be_attached()
    asked = []
    page.on("request", asked.append)
    page.clock.run_for(5000)
    page.evaluate("fetch('/healthz')")
    assert [each.url for each in asked] == [f"{site.url}/healthz"]


def test_back_and_launch_again_leads_to_the_first_entry(page, site, engine, tmp_path):
    archive = images.save(images.build_script_agent(engine, "true"), tmp_path / "agent.tar")
    agent = site.api("POST", "agents/", data={"name": "a"}, files={"image": archive.read_bytes()})

    def launch():
        page.get_by_label("Wine").check()
        page.get_by_label("Seeds").fill("1")
        page.get_by_role("button", name="Launch").click()
        page.wait_for_url("**/entries/*/")
        return page.url

    page.goto(f"/agents/{agent['id']}/")
    first = launch()
    page.go_back()
    assert launch() == first
    expect(page.get_by_role("status")).to_contain_text("sent already")
    page.goto(f"/agents/{agent['id']}/")
    assert launch() != first
