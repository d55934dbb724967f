import json

import pytest
import requests

from tests.site import wait_for

pytestmark = pytest.mark.integration


def test_a_served_site_is_ready_gives_metrics_and_logs_json_from_every_process(site):
    site.environment |= {"MEDALBOARD_LOG_FORMAT": "json", "MEDALBOARD_METRICS_TOKEN": "scraper"}

    def metrics():
        return requests.get(f"{site.url}/metrics", headers={"Authorization": "Bearer scraper"}).text

    with site.running("--no-worker"):
        wait_for(lambda: requests.get(f"{site.url}/readyz").ok, "readiness")
        wait_for(lambda: "medalboard_sweep_alive 1.0" in metrics(), "the sweep's pulse")
        run = site.submit("starter-wine", b"id\n")
        site.ended(run)
        wait_for(lambda: "medalboard_grading_seconds_count 0.0" not in metrics(), "its time")
        web = site.processes("web server")
        next(each for each in web if each.parent() in web).kill()
        wait_for(lambda: "gunicorn.error" in site.output, "gunicorn to say so")
        after_welcome = site.output.partition("Press Ctrl-C to stop.")[2]

    lines = [json.loads(line) for line in after_welcome.splitlines() if line]
    assert any((line.get("task"), line.get("row")) == ("grade_run", run) for line in lines)
    assert any(line.get("path") == "/api/v1/submissions/" for line in lines)
    assert "scraper" not in site.output
