import io
import json
import zipfile

import pytest

from tests.site import Site, wait_for

pytestmark = pytest.mark.integration


def test_a_notice_from_the_background_links_to_the_port_being_served(tmp_path, first_started_home):
    listed = {"competition_id": "starter-wine", "submission_path": "s.csv"}
    with zipfile.ZipFile(archive := io.BytesIO(), "w") as zipped:
        zipped.writestr("submissions.jsonl", json.dumps(listed))
        zipped.writestr("s.csv", "id\n")
    site = Site(tmp_path / "home", copy_of=first_started_home)
    site.shell("User.objects.create_user('tester', 'tester@example.org')")
    with site.running("--no-worker"):
        files = {"file": ("runs.zip", archive.getvalue())}
        site.api("POST", "archives/", data={"name": "runs"}, files=files)
        wait_for(lambda: "Switch these notices off" in site.output, "the notice")
    assert f"{site.url}/entries/" in site.output
