import io
import tarfile

import pytest
from django.core.files.base import ContentFile
from django.core.management import call_command

from tests.archives import zip_of
from webapp.accounts.models import ApiToken, User
from webapp.accounts.services import first_operator_password, reset_password
from webapp.entries import services

# The status for an anonymous visitor, a stranger, the owner and an operator.
ROUTES = {
    "GET /runs/{run}/": (200, 200, 200, 200),
    "GET /runs/{run}/log/": (302, 403, 200, 200),
    "GET /runs/{run}/submission/": (302, 403, 200, 200),
    "GET /runs/{run}/files/": (302, 403, 200, 200),
    "GET /runs/{run}/files/browse/": (302, 403, 200, 200),
    "GET /runs/{run}/files/browse/?name=code/a.py": (302, 403, 200, 200),
    "GET /runs/{run}/files/browse/?name=code/a.py&download": (302, 403, 200, 200),
    "GET /runs/{run}/transcript/": (302, 403, 200, 200),
    "GET /runs/{run}/transcript/browse/": (302, 403, 200, 200),
    "GET /runs/{run}/load/": (200, 200, 200, 200),
    "GET /queue/": (200, 200, 200, 200),
    "GET /account/keys/": (302, 200, 200, 200),
    "GET /admin/providers/provider/add/": (302, 302, 302, 200),
    "GET /admin/providers/allowedhost/add/": (302, 302, 302, 200),
    "GET /admin/workers/worker/": (302, 302, 302, 200),
    "GET /api/v1/runs/{run}/files/": (401, 403, 200, 200),
    "GET /api/v1/runs/{run}/transcript/": (401, 403, 200, 200),
    "GET /api/v1/runs/{run}/attempts/": (200, 200, 200, 200),
    "GET /api/v1/providers/": (401, 200, 200, 200),
    "POST /api/v1/providers/": (401, 405, 405, 405),
    "GET /api/v1/uploads/": (401, 200, 200, 200),
    "POST /runs/{run}/cancel/": (302, 403, 302, 302),
    "POST /runs/{run}/retry/": (302, 403, 403, 302),
    "GET /entries/{entry}/": (200, 200, 200, 200),
    "POST /entries/{entry}/cancel/": (302, 403, 302, 302),
    "GET /entries/mine/": (302, 200, 200, 200),
    "GET /agents/{agent}/": (302, 404, 200, 200),
    "GET /agents/new/": (302, 200, 200, 200),
    "GET /submit/": (302, 200, 200, 200),
    "GET /account/": (302, 200, 200, 200),
    "GET /account/password/": (302, 200, 200, 200),
    "GET /reports/new/": (302, 403, 403, 200),
    "POST /api/v1/reports/": (401, 403, 403, 400),
    "GET /archives/new/": (302, 200, 200, 200),
    "POST /api/v1/archives/": (401, 400, 400, 400),
    "GET /entries/{entry}/report.json": (200, 200, 200, 200),
    "GET /admin/entries/track/local/change/": (302, 302, 302, 200),
    "GET /api/v1/runs/{run}/": (200, 200, 200, 200),
    "GET /api/v1/runs/{run}/log/": (401, 403, 200, 200),
    "POST /api/v1/runs/{run}/cancel/": (401, 403, 200, 400),
    "GET /api/v1/agents/{agent}/": (401, 404, 200, 200),
    "POST /api/v1/agents/": (401, 400, 400, 400),
    "POST /api/v1/submissions/": (401, 400, 400, 400),
    "GET /api/v1/runs/99999999999999999999999/": (404, 404, 404, 404),
}


@pytest.fixture
def run(owner, agent, apples):
    entry = services.launch_entry(owner=owner.user, agent=agent, versions=[apples], seeds=[1])
    run = entry.runs.get()
    for file in (run.log, run.submission, run.transcript):
        file.save("file", ContentFile(b"private words"))
    run.kept_files.save("file", ContentFile(zip_of({"code/a.py": "private words"})))
    return run


@pytest.mark.parametrize("route", ROUTES)
def test_who_may_use_each_route(client, stranger, owner, operator, run, route):
    ids = {"run": run.pk, "entry": run.entry_id, "agent": run.entry.agent_id}
    method, url = route.format(**ids).split()
    visitors = (client, stranger, owner, operator)
    responses = [getattr(visitor, method.lower())(url) for visitor in visitors]
    assert tuple(response.status_code for response in responses) == ROUTES[route]
    for response in responses[:2]:
        assert b"private words" not in response.getvalue()


def test_the_owner_sees_the_log_on_the_run_page_and_as_text(owner, run):
    assert "private words" in owner.get(run.get_absolute_url()).text
    response = owner.get(f"/api/v1/runs/{run.pk}/log/", headers={"Accept": "text/plain"})
    assert (response.text, response["X-Content-Type-Options"]) == ("private words", "nosniff")


def test_only_public_files_of_a_downloadable_competition_are_served(client, apples):
    url = "/competitions/apples/data/"
    assert client.get(f"{url}sample.csv").status_code == 404
    assert client.get("/competitions/apples/data.tar").status_code == 404
    apples.competition.is_downloadable = True
    apples.competition.save()
    (apples.data.public_dir / "link.csv").symlink_to(apples.data.answers_path)
    assert client.get(f"{url}sample.csv").getvalue().startswith(b"id,y")
    for name in ("answers.csv", "link.csv", "..%2Fprivate%2Fanswers.csv"):
        assert client.get(url + name).status_code == 404
    whole = io.BytesIO(client.get("/competitions/apples/data.tar").getvalue())
    with tarfile.open(fileobj=whole) as archive:
        assert archive.getnames() == ["apples/sample.csv"]


def test_a_token_is_shown_once_stored_hashed_and_revocable(client, owner):
    token = owner.post("/account/", {"name": "laptop"}).context["new_token"]
    stored = ApiToken.objects.get(name="laptop")
    assert token not in stored.sha256 + owner.get("/account/").text
    headers = {"Authorization": f"Bearer {token}"}
    assert client.get("/api/v1/agents/", headers=headers).status_code == 200
    owner.post(f"/account/tokens/{stored.pk}/revoke/")
    assert client.get("/api/v1/agents/", headers=headers).status_code == 401


def test_a_deactivated_users_token_stops_working(owner):
    User.objects.update(is_active=False)
    assert owner.get("/api/v1/agents/").status_code == 401


def test_the_first_password_is_repeated_only_until_it_is_changed(client, settings):
    password = first_operator_password()
    assert client.login(username="operator", password=password)
    assert first_operator_password() == password
    reset_password(User.objects.get(username="operator"))
    assert first_operator_password() is None
    assert not (settings.HOME / "operator-password").exists()


def test_the_schema_describes_the_api_without_a_warning(client, tmp_path):
    call_command("spectacular", "--validate", "--fail-on-warn", "--file", tmp_path / "schema")
    assert "/api/v1/submissions/" in client.get("/api/v1/schema/").json()["paths"]
