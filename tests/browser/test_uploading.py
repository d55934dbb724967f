"""Sending an image from Chromium, over a connection that fails."""

import hashlib

import pytest
from playwright.sync_api import expect

from tests import images

SECRET = "hunter2-hunter2"


@pytest.fixture(scope="module")
def archive(engine, tmp_path_factory):
    """Of three chunks."""
    fill = "RUN head -c 18000000 /dev/urandom >/weights"
    image = images.build_script_agent(engine, 'echo "got $TOKEN"', dockerfile_lines=fill)
    return images.save(image, tmp_path_factory.mktemp("image") / "agent.tar")


def fill(page, archive, **more):
    page.goto("/agents/new/")
    page.get_by_label("Name").fill("Large")
    page.locator("[name=image]").set_input_files(archive)
    for name, value in more.items():
        page.locator(f"[name={name}]").fill(value)
    page.get_by_role("button", name="Upload the image").click()


def test_a_paused_upload_goes_on_in_a_new_page_without_sending_anything_twice(page, archive):
    offsets = []

    def hold_the_second_chunk(route):
        offsets.append(int(route.request.url.split("offset=")[1].split("&")[0]) // 1024**2)
        if len(offsets) != 2:
            route.continue_()

    page.route("**/uploads/*/?offset=*", hold_the_second_chunk)
    fill(page, archive)
    while len(offsets) < 2:
        page.wait_for_timeout(50)
    page.get_by_role("button", name="Pause").click()
    expect(page.get_by_role("button", name="Resume")).to_be_focused()
    assert page.get_by_role("progressbar").evaluate("bar => bar.value") == 8 * 1024**2
    page.reload()
    expect(page.locator(".unfinished")).to_contain_text("8.0 MB of")

    sha256 = hashlib.sha256(archive.read_bytes()).hexdigest()
    fill(page, archive, sha256=sha256, secrets=f"TOKEN={SECRET}")
    expect(page.locator("#live .state")).to_have_text("Ready")
    assert offsets == [0, 8, 8, 16]
    assert "got [secret]" in page.content()
    assert SECRET not in page.content()


def test_a_bad_setting_is_refused_before_the_upload_and_the_file_stays_chosen(page, archive):
    sent = []
    page.on("request", lambda request: request.method == "PATCH" and sent.append(request))
    fill(page, archive, variables="SEED=1")
    expect(page.get_by_role("alert")).to_contain_text("SEED cannot be set")
    assert not sent
    page.locator("[name=variables]").fill("")
    page.locator("[name=sha256]").fill("0" * 64)
    page.get_by_role("button", name="Upload the image").click()
    expect(page.locator("#live .state")).to_have_text("Rejected")
    expect(page.locator("#live")).to_contain_text("SHA-256")
