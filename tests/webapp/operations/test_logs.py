import json
import logging
from io import StringIO

import pytest
from django.test import Client

from webapp.operations.logs import JsonLinesFormatter, TextFormatter
from webapp.operations.middleware import logger as request_logger
from webapp.submissions import grading
from webapp.submissions.tasks import grade_run


@pytest.fixture
def log(caplog):
    stream = StringIO()
    handler = logging.StreamHandler(stream)
    handler.setFormatter(JsonLinesFormatter())
    handler.lines = lambda: [json.loads(line) for line in stream.getvalue().splitlines()]
    caplog.set_level("INFO", request_logger.name)
    logging.root.addHandler(handler)
    yield handler
    logging.root.removeHandler(handler)


def test_a_request_has_a_line_with_its_replys_id_and_its_user(log, owner):
    reply = owner.get("/api/v1/me/?code=in-the-query")
    (line,) = log.lines()
    assert line["request_id"] == reply["X-Request-ID"] != owner.get("/")["X-Request-ID"]
    assert (line["path"], line["status"], line["user"]) == ("/api/v1/me/", 200, owner.user.pk)
    assert "in-the-query" not in str(line)
    assert owner.defaults["HTTP_AUTHORIZATION"][10:] not in str(line)


@pytest.mark.parametrize(
    ("sent", "kept"),
    [("job-7.a_b", "job-7.a_b"), ('a"\x1b[2J b', "a2Jb"), ("x" * 5000, "x" * 64)],
    ids=["plain", "odd", "long"],
)
def test_a_callers_id_is_cleaned_and_bounded(client, sent, kept):
    assert client.get("/healthz", headers={"X-Request-ID": sent})["X-Request-ID"] == kept


@pytest.mark.parametrize(
    "path",
    [
        "/account/reset/1-canary-canary/",
        "/account/reset/1-canary-canary",
        "/account/email/confirm/MQ:canary:canary/",
        "/api/v1/tokens/mb_canarycanarycanarycanary/",
    ],
)
@pytest.mark.parametrize("formatter", [JsonLinesFormatter, TextFormatter])
def test_no_line_holds_a_link_from_an_email_or_a_token(log, path, formatter):
    log.setFormatter(formatter())
    Client(enforce_csrf_checks=True).post(path)  # Django warns of it, with the path
    assert "..." in log.stream.getvalue()
    assert "canary" not in log.stream.getvalue()


def test_the_log_stays_the_mailbox_of_a_site_without_a_mail_server(log):
    logging.getLogger("webapp.accounts.mail").info("Open\n/account/reset/1-abc-def/")
    assert log.lines()[0]["message"] == "Open\n/account/reset/1-abc-def/"


def test_a_visitors_path_cannot_forge_a_line_and_probes_leave_none(log, client):
    client.get("/healthz")
    client.get('/a%0A{"level":"critical"}' + "a" * 1000)
    (line,) = log.lines()
    assert (line["level"], len(line["path"])) == ("info", 300)


def test_a_tasks_traceback_is_one_line_that_names_its_row(log, upload, apples, monkeypatch):
    run = upload(apples, 1, graded=False)
    monkeypatch.setattr(grading, "grader_pool", lambda *_, **__: 1 / 0)
    grade_run.apply([run.pk])
    logging.getLogger("webapp").error("Afterwards")
    failure, afterwards = [line for line in log.lines() if line["level"] == "error"]
    assert (failure["task"], failure["row"]) == ("grade_run", run.pk)
    assert "ZeroDivisionError" in failure["exception"]
    assert "task" not in afterwards
