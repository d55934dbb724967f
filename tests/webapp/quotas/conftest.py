import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from tests.webapp.conftest import client_for
from webapp.accounts.models import Team


def limited_client(username):
    client = client_for(username)
    client.user.has_quotas = True
    client.user.save()
    return client


def csv_file(content=b"id,y\na,1\nb,1\n", name="s.csv"):
    return SimpleUploadedFile(name, content)


def quotas_of(client):
    return client.get("/api/v1/quotas/").json()


@pytest.fixture
def owner():
    return limited_client("owner")


@pytest.fixture
def teammate():
    return limited_client("teammate")


@pytest.fixture
def team(owner, teammate):
    team = Team.objects.create(name="Orchard")
    team.members.set([owner.user, teammate.user])
    return team


@pytest.fixture
def grant(operator):
    def grant(name, *, kind="user", **fields):
        return operator.post(
            "/staff/grants/", {"do": "grant", "kind": kind, "name": name, **fields}
        )

    return grant


@pytest.fixture
def raise_limits(operator):
    def raise_limits(name, **fields):
        return operator.post("/staff/grants/", {"do": "limits", "name": name, **fields})

    return raise_limits
