"""What every page owes its reader."""

from axe_playwright_python.sync_playwright import Axe

from tests.site import wait_for


def overflows(page):
    return page.evaluate("document.documentElement.scrollWidth") > page.viewport_size["width"]


def faults_of(page):
    faults = [
        (page.url, finding["id"], finding["nodes"][0]["html"])
        for finding in Axe().run(page).response["violations"]
        if finding["impact"] in ("serious", "critical")
    ]
    if overflows(page):
        faults.append((page.url, "wider than the window"))
    return faults


def assert_sound(page):
    page.wait_for_load_state()
    page.set_viewport_size({"width": 375, "height": 800})
    wait_for(lambda: not overflows(page), f"{page.url} to fit a phone")  # a chart follows late
    page.set_viewport_size({"width": 1280, "height": 800})
    assert faults_of(page) == []
