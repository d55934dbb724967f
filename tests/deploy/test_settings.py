import base64

import pytest

from tests.site import Site
from webapp.celery import app

CLUSTER = {
    "DATABASE_URL": "postgres://site:hunter2@db.example.org/site",
    "REDIS_URL": "redis://:hunter2@redis.example.org/0",
    "S3_BUCKET": "site",
    "S3_ENDPOINT": "https://s3.example.org",
    "S3_ACCESS_KEY": "site",
    "S3_SECRET_KEY": "hunter2",
}
PUBLIC = {"HOSTS": "board.example.org", "HTTPS_ONLY": "on"}


@pytest.mark.parametrize(
    ("name", "value", "others"),
    [
        ("DATABASE_URL", "db.example.org/site", {}),
        ("DATABASE_URL", "mysql://site:hunter2@db.example.org/site", {}),
        ("DATABASE_URL", "postgres://site:hunter2@db.example.org", {}),
        ("DATABASE_URL", "postgres://site:hunter2/x@db.example.org/site", {}),
        ("DATABASE_URL", "postgres://site:hunter2@db.example.org:99999/site", {}),
        ("REDIS_URL", "redis.example.org:6379", {}),
        ("REDIS_URL", "redis://:hunter2#x@redis.example.org/0", {}),
        ("REDIS_URL", "redis://:hunter2@redis.example.org/zero", {}),
        ("WORKER_REDIS_URL", "10.0.0.5", {}),
        ("SERVICES_CA", "ca.pem", {}),
        ("SERVICES_CA", base64.b64encode(b"no certificate").decode(), {}),
        ("HOSTS", "https://board.example.org", {}),
        ("WEB_THREADS", "0", {}),
        ("GRADER_THREADS", "many", {}),
        ("HTTPS_ONLY", "on", {}),
        ("DEBUG", "on", PUBLIC),
        ("SITE_URL", "http://board.example.org", PUBLIC),
    ],
)
def test_a_bad_value_is_named_and_no_password_is_repeated(settings_with, name, value, others):
    with pytest.raises(ValueError, match=f"MEDALBOARD_{name}") as refusal:
        settings_with(**others, **{name: value})
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize("name", ["DATABASE_URL", "REDIS_URL"])
def test_a_missing_extra_says_how_to_install_it(settings_with, monkeypatch, name):
    monkeypatch.setattr("importlib.util.find_spec", lambda module: None)
    with pytest.raises(ValueError, match=rf"MEDALBOARD_{name} needs .*\[cluster\]"):
        settings_with(**{name: CLUSTER[name]})


def test_a_mistyped_variable_is_warned_of_and_a_bad_one_stops_a_service(tmp_path):
    mistyped = Site(tmp_path / "home", MEDALBOARD_REDIS_ULR="redis://:hunter2@localhost")
    words = mistyped.command("worker-env", check=False).stderr
    assert "MEDALBOARD_REDIS_ULR is set, but is not a setting" in words
    assert "Did you mean MEDALBOARD_REDIS_URL?" in words
    assert "hunter2" not in words

    bad = Site(tmp_path / "home", MEDALBOARD_WEB_THREADS="0").command("service", "web", check=False)
    assert (bad.returncode, "MEDALBOARD_WEB_THREADS must be 1 or more" in bad.stderr) == (1, True)


def test_a_urls_own_options_win_over_ours(settings_with):
    url = f"{CLUSTER['DATABASE_URL']}?connect_timeout=30&sslmode=require"
    options = settings_with(DATABASE_URL=url)["DATABASES"]["default"]["OPTIONS"]
    assert (options["connect_timeout"], options["sslmode"]) == (30, "require")
    assert options["tcp_user_timeout"]


def test_a_database_behind_a_unix_socket_is_still_accepted(settings_with):
    database = settings_with(DATABASE_URL="postgres:////var/run/postgresql/site")["DATABASES"]
    assert database["default"]["HOST"] == "/var/run/postgresql"


def test_a_worker_is_handed_what_it_needs_and_no_more(settings_with):
    handed = settings_with(
        **CLUSTER,
        **PUBLIC,
        SECRET_KEY="signs sessions",
        METRICS_TOKEN="opens the metrics",
        EMAIL_URL="smtp://site:hunter2@mail.example.org",
        EMAIL_FROM="board@example.org",
        REGISTRIES="ghcr.io/my-lab",
        WORKER_REDIS_URL="rediss://10.0.0.5/0",
    )["WORKER_SECRETS"]
    assert set(handed) == {*CLUSTER, "ENCRYPTION_KEY", "REGISTRIES", "SITE_URL"}
    assert handed["REDIS_URL"] == "rediss://10.0.0.5/0"


@pytest.mark.parametrize(
    ("task", "queue"),
    [
        ("grade_run", "celery"),
        ("inspect_run", "review"),
        ("check_agent", "images"),
        ("work_on_draft", "data"),
        ("fetch_notebooks", "data"),
        ("a_task_that_no_one_routed", "data"),
    ],
)
def test_no_long_work_shares_the_graders_queue(task, queue):
    assert app.amqp.router.route({}, task)["queue"].name == queue
