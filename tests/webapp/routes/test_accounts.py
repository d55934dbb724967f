import pytest
from django.test import Client

from tests.webapp.conftest import letters, with_address
from webapp.accounts.models import Team
from webapp.providers.models import AllowedHost, Provider

API = "/api/v1"


def send(client, path, method="post", **body):
    return getattr(client, method)(f"{API}/{path}", body, content_type="application/json")


def rows(client, path):
    return client.get(f"{API}/{path}").json()["results"]


def members(reply):
    return {each["username"]: each["is_admin"] for each in reply.json()["members"]}


def test_a_team_is_founded_joined_handed_over_and_left(owner, teammate, client):
    with_address(teammate)
    founded = send(owner, "teams/", name=" Night   shift ")
    assert (founded.status_code, members(founded)) == (201, {"owner": True})
    pk = founded.json()["id"]
    assert send(owner, f"teams/{pk}/invite/", username="teammate").json()["invited"] == ["teammate"]
    assert letters()[0][0] == "teammate@example.org"
    assert client.get(f"{API}/teams/{pk}/").json()["invited"] is None
    assert rows(teammate, "invitations/") == [{"team": {"id": pk, "name": "Night shift"}}]

    joined = send(teammate, f"teams/{pk}/accept/")
    assert (members(joined), joined.json()["invited"]) == ({"owner": True, "teammate": False}, [])
    assert "last admin" in send(owner, f"teams/{pk}/leave/").json()["detail"]
    assert members(send(owner, f"teams/{pk}/make-admin/", username="teammate"))["teammate"]
    assert members(send(teammate, f"teams/{pk}/remove/", username="owner")) == {"teammate": True}
    assert send(teammate, f"teams/{pk}/leave/").status_code == 204
    assert not Team.objects.exists()


@pytest.mark.parametrize("ending", ["decline", "withdraw"])
def test_an_invitation_that_has_ended_cannot_be_accepted(owner, stranger, team, ending):
    send(owner, f"teams/{team.pk}/invite/", username="stranger")
    sender = stranger if ending == "decline" else owner
    assert send(sender, f"teams/{team.pk}/{ending}/", username="stranger").status_code < 300
    assert send(stranger, f"teams/{team.pk}/accept/").status_code == 400
    assert rows(stranger, "teams/") == rows(stranger, "invitations/") == []


@pytest.mark.parametrize("action", ["invite", "withdraw", "remove", "make-admin"])
@pytest.mark.parametrize("username", ["nobody", "a\0b", "x" * 151, None])
def test_a_wrong_username_is_refused_by_field(owner, team, action, username):
    reply = send(owner, f"teams/{team.pk}/{action}/", username=username)
    assert (reply.status_code, list(reply.json()["errors"])) == (400, ["username"])


def test_the_page_and_the_api_share_one_allowance_for_founding_teams(owner, settings):
    settings.ACCOUNT_RATE_LIMITS = settings.ACCOUNT_RATE_LIMITS | {"create_team": "2/h/user"}
    assert owner.post("/teams/", {"name": "First"}).status_code == 302
    assert send(owner, "teams/", name="Second").status_code == 201
    refused = send(owner, "teams/", name="Third")
    assert (refused.status_code, refused["Retry-After"]) == (429, "3600")


def test_a_token_is_shown_once_and_works_until_it_is_revoked(owner):
    reply = send(owner, "tokens/", name="laptop")
    assert (reply.status_code, "no-store" in reply["Cache-Control"]) == (201, True)
    issued = reply.json()
    laptop = Client(headers={"Authorization": f"Bearer {issued['token']}"})
    (listed,) = rows(laptop, "tokens/?search=LAP")
    assert set(listed) == {"id", "name", "created_at", "last_used_on"}
    assert laptop.delete(f"{API}/tokens/{issued['id']}/").status_code == 204
    assert laptop.get(f"{API}/me/").status_code == 401
    assert [each["name"] for each in rows(owner, "tokens/")] == ["test"]


def test_only_notices_can_be_changed_about_an_account(owner):
    sent = {"wants_notices": False, "role": "operator", "email": "other@example.org"}
    assert send(owner, "me/", "patch", **sent).status_code == 200
    me = send(owner, "me/", "patch").json()
    assert (me["wants_notices"], me["role"], me["email"]) == (False, "entrant", "")


def test_grants_are_those_of_a_user_and_their_teams(owner, teammate, operator, team):
    owner.user.grants.create(unit="cpu", seconds=-1800)
    team.grants.create(unit="gpu", seconds=7200, operator=operator.user, note="For the paper")
    names = ("team", "unit", "hours", "operator")
    assert [tuple(map(each.get, names)) for each in rows(owner, "grants/")] == [
        (team.pk, "gpu", 2, "staff"),
        (None, "cpu", -0.5, None),
    ]
    assert [each["note"] for each in rows(teammate, "grants/")] == ["For the paper"]
    assert [each["hours"] for each in rows(owner, "grants/?unit=cpu")] == [-0.5]


def test_a_proposal_is_made_once_and_shows_its_answer(owner, stranger):
    sent = {"address": "https://www.kaggle.com/competitions/plums", "argument": "It is hard."}
    assert send(owner, "proposals/", **sent).json()["state"] == "open"
    assert "already" in send(owner, "proposals/", **sent).json()["errors"]["address"][0]
    candidate = owner.user.proposals.get().candidate
    candidate.state, candidate.reason = "rejected", "Its labels are public."
    candidate.save()
    (answered,) = rows(owner, "proposals/?state=rejected")
    assert (answered["slug"], answered["reason"]) == ("plums", "Its labels are public.")
    assert rows(stranger, "proposals/") == []


def test_each_user_is_told_of_their_own_key_and_of_the_allowed_hosts(owner, stranger):
    Provider.objects.create(id="models", title="Models", api="openai")
    AllowedHost.objects.create(pattern="*.example.org")
    send(owner, "providers/models/key/", "put", key="a-long-enough-key")
    (own,), (other,) = rows(owner, "providers/"), rows(stranger, "providers/")
    assert (own["has_key"], bool(own["key_saved_at"])) == (True, True)
    assert (other["has_key"], other["key_saved_at"]) == (False, None)
    assert rows(owner, "allowed-hosts/") == [{"pattern": "*.example.org"}]
