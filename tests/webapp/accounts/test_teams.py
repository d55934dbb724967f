from types import SimpleNamespace

import pytest
from django.core.exceptions import ValidationError
from rest_framework import serializers

from tests.webapp.conftest import client_for
from webapp.accounts import teams
from webapp.accounts.fields import OwnTeamField, team_field
from webapp.accounts.models import Team, User
from webapp.accounts.services import ensure_user
from webapp.entries.models import Entry


@pytest.fixture
def team(owner):
    owner.post("/teams/", {"name": " Night   Owls "})
    return Team.objects.get(name="Night Owls")


@pytest.fixture
def mate(team, owner):
    mate = client_for("mate")
    invite(owner, team, "mate")
    answer(mate, team, "accept")
    return mate


def invite(client, team, username):
    return client.post(f"/teams/{team.pk}/invite/", {"username": username}, follow=True)


def answer(client, team, do):
    return client.post(f"/teams/{team.pk}/membership/", {"do": do}, follow=True)


def act(client, team, other, do):
    return client.post(f"/teams/{team.pk}/members/{other.user.pk}/", {"do": do}, follow=True)


def members(team):
    return {each.user.username: each.is_admin for each in team.memberships.all()}


def entry_of(team, name, **fields):
    owner = team.members.first()
    return Entry.objects.create(owner=owner, team=team, name=name, provenance="uploaded", **fields)


def test_someone_invited_is_told_and_joins_only_by_accepting(team, owner, member, mail_to, client):
    invite(owner, team, "member")
    assert "Night Owls" in mail_to(member.email)[0].subject
    assert members(team) == {"owner": True}
    assert "invited" not in client.get(team.get_absolute_url()).text
    client.force_login(member)
    assert "invited to join Night Owls" in client.get("/account/").text
    answer(client, team, "accept")
    assert members(team) == {"owner": True, "member": False}


def test_no_one_joins_without_a_standing_invitation(team, owner, stranger):
    for end in (
        lambda: answer(stranger, team, "decline"),
        lambda: act(owner, team, stranger, "withdraw"),
    ):
        assert "is invited." in invite(owner, team, "stranger").text
        end()
        assert "withdrawn or answered" in answer(stranger, team, "accept").text
    assert members(team) == {"owner": True}


def test_a_pointless_invitation_says_why(team, owner, mate, stranger):
    invite(owner, team, "stranger")
    for name, why in {
        "nobody": "No one",
        "MATE": "a member already",
        "stranger": "invited already",
    }.items():
        assert why in invite(owner, team, name).text


def test_only_an_admin_manages_members(team, owner, mate, stranger, operator):
    for client in (mate, stranger, operator):
        assert invite(client, team, "stranger").status_code == 403
        for do in ("remove", "make-admin", "withdraw"):
            assert act(client, team, mate, do).status_code == 403
    assert "not a member" in act(owner, team, stranger, "make-admin").text
    act(owner, team, mate, "remove")
    assert members(team) == {"owner": True}


def test_the_last_admin_hands_over_before_leaving(team, owner, mate):
    assert "last admin" in answer(owner, team, "leave").text
    assert "leave the team" in act(owner, team, owner, "remove").text
    act(owner, team, mate, "make-admin")
    answer(owner, team, "leave")
    assert members(team) == {"mate": True}


def test_an_empty_team_ends_with_its_last_member(team, owner, stranger):
    assert answer(stranger, team, "leave").status_code == 403
    assert "You have left Night Owls" in answer(owner, team, "leave").text
    assert not Team.objects.exists()


def test_a_team_that_owns_something_is_never_deleted(team, owner, operator):
    entry_of(team, "ours")
    assert "needs a member" in answer(owner, team, "leave").text
    deleted = operator.post(f"/admin/accounts/team/{team.pk}/delete/", {"post": "yes"})
    assert deleted.status_code == 403
    assert members(team) == {"owner": True}


def test_outsiders_see_members_and_listed_entries(team, mate, stranger, client, operator):
    entry_of(team, "<i>listed</i>")
    entry_of(team, "unpublished", is_private=True)
    entry_of(team, "moderated", is_hidden=True)
    for viewer, sees_all in ((client, False), (stranger, False), (mate, True), (operator, True)):
        page = viewer.get(team.get_absolute_url()).text
        assert "&lt;i&gt;listed" in page
        assert "mate" in page
        assert ("unpublished" in page, "moderated" in page) == (sees_all, sees_all)


@pytest.mark.parametrize(
    "name",
    [
        *("OWNER", "0wner", "\u043ewner", "öwner", "own\u200ber", "owner\u3164", "night-owls"),
        *("This site", "Just me", "Operators", "owner · gpt", "...", "x" * 61),
    ],
)
def test_a_team_cannot_pass_for_someone_else(team, stranger, name):
    assert "name" in stranger.post("/teams/", {"name": name}).context["form"].errors
    assert Team.objects.count() == 1


@pytest.mark.parametrize("name", ["R&D (Zürich)", "夜猫子", "Совы", "टीम"])
def test_a_team_may_be_named_in_any_script(owner, name):
    assert owner.post("/teams/", {"name": name}, follow=True).context["team"].name == name


def test_an_operator_cannot_name_a_user_after_a_team(team, operator):
    with pytest.raises(ValidationError, match="A team has that name"):
        ensure_user(username="night_owls")
    data = {"username": "NightOwls", "usable_password": "false"}
    assert "A team has that name" in operator.post("/admin/accounts/user/add/", data).text


def test_teams_and_members_are_limited(team, owner, stranger):
    invite(owner, team, "stranger")
    for number in range(teams.MAX_TEAMS):
        stranger.post("/teams/", {"name": f"Team {number}"})
    assert "20 teams at most" in stranger.post("/teams/", {"name": "More"}).text
    assert "20 teams at most" in answer(stranger, team, "accept").text
    others = User.objects.bulk_create(User(username=f"user{n}") for n in range(teams.MAX_MEMBERS))
    team.members.add(*others[3:])
    assert "is invited." in invite(owner, team, "user0").text
    assert "50 members and invitations" in invite(owner, team, "user1").text


def test_founding_and_inviting_are_throttled(team, owner):
    names = [owner.post("/teams/", {"name": "admin"}).status_code for _ in range(60)]
    assert names == [200] * 59 + [429]
    assert [invite(owner, team, "nobody").status_code for _ in range(101)] == [200] * 100 + [429]


def test_the_api_says_who_you_are_and_lists_only_your_teams(team, mate, stranger, client):
    named = {"id": team.pk, "name": "Night Owls"}
    me = {"username": "mate", "role": "entrant", "has_quotas": False, "teams": [named]}
    assert mate.get("/api/v1/me/").json() == {**me, "email": "", "wants_notices": True}
    people = [{"username": "owner", "is_admin": True}, {"username": "mate", "is_admin": False}]
    assert mate.get("/api/v1/teams/").json()["results"] == [{**named, "members": people}]
    assert stranger.get("/api/v1/teams/").json()["results"] == []
    assert {client.get(f"/api/v1/{path}/").status_code for path in ("me", "teams")} == {401}


def test_a_team_field_takes_only_ones_own(team, owner, stranger):
    class ForTeam(serializers.Serializer):
        team = OwnTeamField()

    def sent(client, **data):
        bound = ForTeam(data=data, context={"request": SimpleNamespace(user=client.user)})
        return bound.validated_data.get("team") if bound.is_valid() else bound.errors["team"][0]

    assert [sent(owner), sent(owner, team=None), sent(owner, team=team.pk)] == [None, None, team]
    assert "not a member" in sent(stranger, team=team.pk)
    for wrong in (True, team.pk + 0.5, "Night Owls", 10**30, [team.pk]):
        assert "a team's id" in sent(owner, team=wrong)
    assert [label for _, label in team_field(owner.user).choices] == ["Just me", "Night Owls"]
    with pytest.raises(ValidationError, match="not a member"):
        team_field(stranger.user).clean(team.pk)
