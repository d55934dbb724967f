"""From a grant of hours to an appeal, with real agents."""

import re
from pathlib import Path

from playwright.sync_api import expect

from tests import images
from tests.browser.conftest import signed_in
from tests.pages import assert_sound
from tests.site import wait_for
from webapp.submissions import launching

SCORE = re.compile(r"\d\.\d{5}")
# Seed 2 waits to be cancelled. Any long program will do as the code that both agents ship.
# The address is reserved for documentation, and the sandbox has no route to it.
AGENT = f"""
cat > /home/code/solution.py <<'THE END'
{Path(launching.__file__).read_text()}
THE END
cp /home/data/sample_submission.csv /home/submission/submission.csv
nc -w 1 192.0.2.7 80
[ "$SEED" = 1 ] || sleep 3000
"""


def as_user(browser, site, name):
    return signed_in(browser, site, name, site.command("password", name).stdout.strip())


def prepare_launch(page, name, archive, seeds):
    page.goto("/agents/new/")
    page.get_by_label("Name").fill(name)
    page.get_by_label("Image").set_input_files(archive)
    page.get_by_role("button", name="Upload the image").click()
    expect(page.locator("#live .state")).to_have_text("Ready")
    page.get_by_label("Wine").check()
    page.get_by_label("Seeds").fill(str(seeds))
    expect(page.locator("#cost")).to_contain_text(f": {seeds} run")


def test_a_copy_is_flagged_judged_and_appealed(browser, site, page, engine, tmp_path):
    archive = images.save(images.build_script_agent(engine, AGENT), tmp_path / "agent.tar")
    prepare_launch(page, "Original", archive, seeds=1)
    page.get_by_role("button", name="Launch").click()
    expect(page.locator(".chip")).to_contain_text(SCORE)

    with as_user(browser, site, "entrant") as entrant:
        entrant.on("dialog", lambda dialog: dialog.accept())
        prepare_launch(entrant, "Copy", archive, seeds=2)
        expect(entrant.locator("#cost")).to_contain_text("ask an operator for more")
        site.command("grant", "entrant", "--cpu-hours", "100")
        entrant.get_by_label("Keep it private").check()
        expect(entrant.locator("#cost")).to_contain_text("100 CPU-hours left")
        assert_sound(entrant)
        entrant.get_by_role("button", name="Launch").click()
        expect(entrant.locator(".chip").first).to_contain_text("Score hidden")
        assert_sound(entrant)
        entrant.get_by_role("button", name="Cancel unfinished runs").click()
        expect(entrant.locator(".chip").first).to_contain_text(SCORE)
        entrant.get_by_role("button", name="Publish").click()
        entrant.get_by_role("link", name="Edit disclosures").click()
        entrant.get_by_label("Prior solutions").fill("None")
        assert_sound(entrant)
        entrant.get_by_role("button", name="Save").click()

        site.command("token", "judge", "--reviewer")
        with as_user(browser, site, "judge") as reviewer:
            judge(reviewer, site)

        entrant.reload()
        expect(entrant.locator(".chip").first).to_contain_text("Disqualified")
        entrant.get_by_role("link", name="Reply").click()
        entrant.get_by_label("Your reply").fill("We wrote both.")
        entrant.get_by_role("button", name="Reply").click()
        expect(entrant.locator("#history")).to_contain_text("We wrote both.")
        assert_sound(entrant)
        entrant.get_by_role("link", name="Moderation log").click()
        expect(entrant.locator(".trail")).to_contain_text("The same code and file.")
        assert_sound(entrant)


def judge(page, site):
    wait_for(lambda: {"duplicate", "network", "plagiarism"} <= kinds_flagged(site), "the flags")
    page.get_by_role("link", name="Review", exact=True).click()
    assert_sound(page)
    page.get_by_role("link", name="Plagiarism").first.click()
    expect(page.get_by_role("row", name="Rule violation")).to_contain_text("not checked")
    assert_sound(page)
    page.get_by_role("link", name="See it side by side").click()
    expect(page.get_by_role("main")).to_contain_text("launch_entry")
    assert_sound(page)
    page.goto("/staff/flags/unchecked/")
    assert_sound(page)
    page.goto("/staff/flags/")
    page.get_by_label("Tick all on this page").check()
    page.get_by_label("Reason").fill("The same code and file.")
    page.get_by_role("button", name="Disqualify their runs").click()
    expect(page.get_by_role("status")).to_contain_text("were judged")


def kinds_flagged(site):
    return {flag["kind"] for flag in site.get("flags/")["results"]}
