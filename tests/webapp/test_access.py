import io
import tarfile

import pytest
from django.core.files.base import ContentFile
from django.core.management import call_command

from tests.archives import zip_of
from webapp.accounts.models import ApiToken, User
from webapp.accounts.services import first_operator_password, reset_password
from webapp.submissions import launching


@pytest.fixture
def run(owner, agent, apples):
    entry = launching.launch_entry(owner=owner.user, agent=agent, versions=[apples], seeds=[1])
    run = entry.runs.get()
    for file in (run.log, run.submission, run.transcript):
        file.save("file", ContentFile(b"private words"))
    run.kept_files.save("file", ContentFile(zip_of({"code/a.py": "private words"})))
    return run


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
