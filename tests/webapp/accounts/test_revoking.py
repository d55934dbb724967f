"""Access that is taken away stays away, and changes to it are recorded."""

import pytest
from django.test import Client

from webapp.accounts.models import ApiToken, User
from webapp.accounts.services import ensure_user


def bearing(token):
    return Client(headers={"Authorization": f"Bearer {token}"})


def works(client):
    return client.get("/api/v1/me/").status_code == 200


def child_of(client):
    made = client.post("/api/v1/tokens/", {"name": "child"}, content_type="application/json")
    return bearing(made.json()["token"])


@pytest.mark.parametrize("by", ["page", "api"])
def test_a_token_ends_with_the_token_that_made_it(owner, by):
    child, sibling = child_of(owner), child_of(owner)
    grandchild = child_of(child)
    pk = ApiToken.objects.order_by("pk")[1].pk
    if by == "page":
        owner.post(f"/account/tokens/{pk}/revoke/")
    else:
        owner.delete(f"/api/v1/tokens/{pk}/")
    assert list(map(works, (owner, sibling, child, grandchild))) == [True, True, False, False]


def test_a_long_chain_of_tokens_can_be_revoked(owner):
    first = parent = ApiToken.objects.get()
    for number in range(999):
        parent = ApiToken.objects.create(user=owner.user, sha256=number, parent=parent)
    owner.delete(f"/api/v1/tokens/{first.pk}/")
    assert not ApiToken.objects.exists()


@pytest.mark.parametrize("by", ["page", "command"])
def test_reactivating_revives_no_session_and_no_token(owner, operator, by):
    User.objects.filter(pk=owner.user.pk).update(is_active=False)  # as an earlier release did
    if by == "page":
        operator.post(f"/staff/people/{owner.user.pk}/", {"do": "reactivate"})
    else:
        ensure_user(username="owner")
    assert (works(owner), owner.get("/account/").status_code) == (False, 302)
    owner.force_login(User.objects.get(pk=owner.user.pk))
    assert owner.get("/account/").status_code == 200


def test_an_old_page_undoes_no_change_of_role_and_each_is_in_the_audit_trail(owner, operator):
    url = f"/staff/people/{owner.user.pk}/"
    seen = dict(operator.get("/staff/people/").context["rows"])[owner.user]["seen"].value()
    old = {"do": "save", "role": "entrant", "seen": seen}
    operator.post(url, old | {"role": "reviewer"})
    operator.post(url, old | {"has_quotas": "on"})
    assert User.objects.get(pk=owner.user.pk).access == "active reviewer with quotas"
    ensure_user(username="owner", staff=True)
    events = operator.get("/staff/audit/?q=owner").context["page"]
    assert [(str(each.actor), each.note.partition(" to ")[2]) for each in reversed(events)] == [
        ("staff", "active reviewer without quotas."),
        ("staff", "active reviewer with quotas."),
        ("None", "active operator with quotas."),
    ]
    assert b"changed-access" in operator.get("/staff/audit/?format=csv").getvalue()
