from datetime import timedelta

import pytest
from django.core.exceptions import ValidationError
from django.utils import timezone

from tests.webapp.accounts.conftest import sign_in
from tests.webapp.conftest import client_for
from webapp.accounts import people
from webapp.accounts.mail import notify
from webapp.accounts.models import OutgoingEmail, User


def change(client, user, **data):
    response = client.post(f"/staff/people/{user.pk}/", data, follow=True)
    user.refresh_from_db()
    return response


def test_only_operators_manage_people(owner):
    User.objects.update(is_reviewer=True)
    assert owner.get("/staff/people/").status_code == 403
    assert change(owner, owner.user, do="save", role="operator").status_code == 403


def test_people_are_searched_and_paged_in_a_few_queries(
    operator, member, django_assert_max_num_queries
):
    User.objects.bulk_create(User(username=f"user{number}") for number in range(60))
    with django_assert_max_num_queries(8):
        assert len(operator.get("/staff/people/").context["page"]) == 50
    assert len(operator.get("/staff/people/?q=USER&page=2").context["page"]) == 10
    assert list(operator.get("/staff/people/?q=@example%00").context["page"]) == [member]
    assert list(operator.get("/staff/people/?show=operators").context["page"]) == [operator.user]
    back = operator.post(f"/staff/people/{member.pk}/?q=mem&page=1", {"do": "deactivate"})
    assert back.url == "/staff/people/?q=mem&page=1"


def test_a_role_gives_and_takes_its_rights_at_once(operator, owner):
    for role in ("operator", "reviewer", "entrant"):
        change(operator, owner.user, do="save", role=role, has_quotas="on")
        me = owner.get("/api/v1/me/").json()
        assert (me["role"], me["has_quotas"]) == (role, role != "operator")
        assert (owner.get("/admin/accounts/user/").status_code == 200) == (role == "operator")
    change(operator, owner.user, do="save", role="entrant")
    assert (owner.user.has_quotas, owner.user.is_superuser) == (False, False)
    assert change(operator, owner.user, do="save", role="king").status_code == 400


def test_deactivating_ends_sessions_tokens_and_sign_in(operator, member):
    client = client_for("member")
    change(operator, member, do="deactivate")
    assert (client.get("/account/").status_code, client.get("/api/v1/me/").status_code) == (
        302,
        401,
    )
    assert "deactivated" in sign_in("member").text
    change(operator, member, do="reactivate")
    assert (client.get("/api/v1/me/").status_code, sign_in("member").status_code) == (401, 302)


@pytest.mark.parametrize("data", [{"do": "deactivate"}, {"do": "save", "role": "reviewer"}])
def test_an_operator_cannot_lock_themselves_out(operator, data):
    assert "without an operator" in change(operator, operator.user, **data).text
    assert (operator.user.is_active, operator.user.is_staff) == (True, True)


def test_two_operators_cannot_remove_each_other(operator):
    first, second = operator.user, client_for("second", staff=True).user
    people.set_active(user=second, is_active=False, by=first)
    with pytest.raises(ValidationError):  # a request that was already under way
        people.set_active(user=first, is_active=False, by=second)


def test_the_admin_edits_the_new_fields_but_not_ones_own_rights(operator):
    url = f"/admin/accounts/user/{operator.user.pk}"
    joined = {"date_joined_0": "2026-01-01", "date_joined_1": "00:00"}
    operator.post(f"{url}/change/", {"username": "staff", "is_reviewer": "on", **joined})
    user = User.objects.get()
    assert (user.is_reviewer, user.is_active, user.is_staff, user.is_superuser) == (True,) * 4
    assert operator.post(f"{url}/delete/", {"post": "yes"}).status_code == 403
    chosen = {"action": "delete_selected", "_selected_action": user.pk, "post": "yes"}
    operator.post("/admin/accounts/user/", chosen)
    assert User.objects.exists()


def test_operators_see_that_mail_is_stuck(operator, member):
    notify([member], "News", "")
    assert "waited" not in operator.get("/staff/people/").text
    OutgoingEmail.objects.update(created_at=timezone.now() - timedelta(minutes=6))
    assert "1 email has waited" in operator.get("/staff/people/").text
