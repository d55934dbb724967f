from datetime import timedelta

import pytest
from django.core.exceptions import ValidationError
from django.test import Client
from django.utils import timezone

from tests.mail_server import link_in
from tests.webapp.accounts.conftest import gets_in, sign_in, sign_up
from webapp.accounts.models import Team, User
from webapp.accounts.services import ensure_user, issue_token

ADDRESS = "newcomer@example.org"


@pytest.fixture(autouse=True)
def _open(settings):
    settings.SIGNUP = "open"


@pytest.fixture
def applicant(settings, confirm, operator):
    settings.SIGNUP = "approval"
    User.objects.filter(is_staff=True).update(email="staff@example.org")
    sign_up()
    assert "awaits an operator" in confirm(ADDRESS).text
    return User.objects.get(username="newcomer")


def test_a_closed_site_offers_no_sign_up_and_takes_none(settings, client):
    settings.SIGNUP = "closed"
    assert "/account/sign-up/" not in client.get("/account/sign-in/").text
    assert "Sign-up is closed" in sign_up().text
    assert not User.objects.exists()


def test_an_open_site_lets_in_whoever_confirms_their_address(confirm):
    assert "Check your email" in sign_up().text
    assert "Confirm your email address first" in sign_in("newcomer").text
    assert not gets_in("newcomer")
    confirm(ADDRESS)
    assert gets_in("newcomer")
    user = User.objects.get()
    assert (user.role, user.is_limited, user.email) == ("entrant", True, ADDRESS)


def test_opening_a_link_confirms_nothing_and_it_works_once(client, mail_to):
    sign_up()
    link = link_in(mail_to(ADDRESS)[0].body)
    assert "newcomer" in client.get(link).text
    assert not User.objects.get().is_active
    client.post(link)
    assert "was used, or has expired" in client.get(link).text
    assert "was used, or has expired" in client.get(link[:-3] + "/").text


def test_signing_in_unconfirmed_sends_the_link_again_a_few_times(mail_to):
    sign_up()
    sign_in("newcomer", "wrong")
    assert len(mail_to(ADDRESS)) == 1
    for _ in range(8):
        sign_in("newcomer")
    assert len(mail_to(ADDRESS)) == 5


def test_an_applicant_has_no_way_in_and_operators_hear_of_them(applicant, mail_to, client):
    assert "awaits an operator" in sign_in("newcomer").text
    assert "awaits" not in sign_in("newcomer", "wrong").text
    assert not gets_in("newcomer")
    token = issue_token(user=applicant, name="smuggled")
    assert (
        client.get("/api/v1/me/", headers={"Authorization": f"Bearer {token}"}).status_code == 401
    )
    (told,) = mail_to("staff@example.org")
    assert link_in(told.body) == "http://testserver/staff/people/?show=waiting"


def test_approval_lets_them_in_and_tells_them_once(applicant, operator, mail_to):
    for _ in range(2):
        operator.post(f"/staff/people/{applicant.pk}/", {"do": "approve"})
    assert ["approved" in each.subject for each in mail_to(ADDRESS)] == [False, True]
    assert gets_in("newcomer")


def test_someone_declined_is_told_and_can_be_approved_later(applicant, operator, mail_to):
    operator.post(f"/staff/people/{applicant.pk}/", {"do": "decline"})
    assert "declined" in mail_to(ADDRESS)[-1].subject
    assert "declined your request" in sign_in("newcomer").text
    operator.post(f"/staff/people/{applicant.pk}/", {"do": "approve"})
    assert gets_in("newcomer")


@pytest.mark.parametrize("do", ["approve", "reactivate", "save"])
def test_the_people_page_cannot_skip_confirmation(operator, do):
    sign_up()
    user = User.objects.get(username="newcomer")
    operator.post(f"/staff/people/{user.pk}/", {"do": do, "role": "operator"})
    user.refresh_from_db()
    assert (user.is_active, user.is_staff) == (False, False)


def test_saving_an_applicant_in_the_admin_admits_no_one(applicant, operator):
    joined = {"date_joined_0": "2026-01-01", "date_joined_1": "00:00"}
    data = {"username": "newcomer", "is_active": "on", **joined}
    assert operator.post(f"/admin/accounts/user/{applicant.pk}/change/", data).status_code == 302
    assert "awaits an operator" in sign_in("newcomer").text


def test_confirming_after_sign_up_has_closed_needs_approval(settings, confirm):
    sign_up()
    settings.SIGNUP = "closed"
    confirm(ADDRESS)
    assert User.objects.get().application == "waiting"


def test_a_taken_address_is_told_by_mail_and_not_on_the_page(member, mail_to):
    taken, free = sign_up("second", "MEMBER@example.org"), sign_up()
    assert taken.text == free.text
    assert not User.objects.filter(username="second").exists()
    assert "account already" in mail_to(member.email)[0].subject


def test_a_stranger_who_types_an_address_first_does_not_hold_it(confirm):
    sign_up("squatter", password="the-squatters-own")
    sign_up()
    confirm(ADDRESS, 1)
    confirm(ADDRESS, 0)
    assert gets_in("newcomer")
    assert not gets_in("squatter", "the-squatters-own")


def test_a_name_that_is_never_confirmed_comes_free(member):
    sign_up()
    assert (
        "has that name" in sign_up(email="other@example.org", password="another-persons-own").text
    )
    User.objects.update(date_joined=timezone.now() - timedelta(days=4))
    sign_up(email="other@example.org", password="another-persons-own")
    assert {user.email for user in User.objects.all()} == {member.email, "other@example.org"}


@pytest.mark.parametrize(
    ("username", "why"),
    [
        *[
            (name, "this site")
            for name in (
                "operator",
                "0perator",
                "AdMin",
                "adrnin",
                "admin_2",
                "Admins",
                "this-site",
            )
        ],
        ("medalboard-team", "this site"),
        *[(name, "has that name") for name in ("MEMBER", "mem.ber", "rnember", "night_owls")],
        *[(name, "2 to 40") for name in ("\u043eperator", "a b", "x" * 41, "-x", "<b>", "a@b.org")],
    ],
)
def test_a_name_that_could_mislead_is_refused(member, username, why):
    Team.objects.create(name="Night Owls")
    assert why in sign_up(username).context["form"].errors["username"][0]
    assert User.objects.count() == 1


@pytest.mark.parametrize(
    ("sent", "field"),
    [
        ({"password": "password"}, "password1"),
        ({"email": "a@example.org\nBcc: b@example.org"}, "email"),
        ({"email": f"{'a' * 260}@example.org"}, "email"),
    ],
)
def test_a_weak_password_or_a_bad_address_is_refused(sent, field):
    assert list(sign_up(**sent).context["form"].errors) == [field]


def test_fields_that_the_form_lacks_give_no_rights(confirm):
    rights = dict.fromkeys(["is_staff", "is_active", "is_reviewer"], "on")
    passwords = dict.fromkeys(["password1", "password2"], "plum-ladder-41")
    Client().post("/account/sign-up/", {"username": "sly", "email": ADDRESS, **passwords, **rights})
    user = User.objects.get()
    assert (user.is_active, user.can_review) == (False, False)


def test_a_command_admits_an_applicant_but_gives_a_stranger_no_rights():
    sign_up()
    with pytest.raises(ValidationError, match="is not approved"):
        ensure_user(username="newcomer", staff=True)
    assert ensure_user(username="newcomer").email == ""
    assert gets_in("newcomer")


def test_a_command_says_when_it_lets_in_or_promotes_someone_who_was_there(applicant, caplog):
    ensure_user(username="colleague", staff=True)
    ensure_user(username="colleague", staff=True)
    assert "existed already" not in caplog.text
    ensure_user(username="newcomer")
    ensure_user(username="newcomer", reviewer=True)
    said = [each for each in caplog.messages if "existed already" in each]
    assert [(ADDRESS in each, each.split()[-1]) for each in said] == [
        (True, "entrant"),
        (True, "reviewer"),
    ]


def test_a_mistyped_address_is_mended_by_signing_up_again(confirm):
    sign_up(email="typo@example.org")
    assert "has that name" in sign_up(password="another-persons-own").text
    assert "Check your email" in sign_up().text
    confirm("typo@example.org")
    assert not gets_in("newcomer")
    confirm(ADDRESS)
    assert (gets_in("newcomer"), User.objects.get().email) == (True, ADDRESS)
