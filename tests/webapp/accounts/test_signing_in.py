import pytest
from django.test import Client

from tests.mail_server import link_in
from tests.webapp.accounts.conftest import PASSWORD, gets_in, sign_in, sign_up
from webapp.accounts.models import User
from webapp.accounts.services import reset_password

NEW = "quince-ferry-82"


def coming_from(address):
    return {"headers": {"X-Forwarded-For": address}}


@pytest.fixture
def proxy(settings):
    settings.PROXIES = 1


@pytest.fixture
def members_client(member):
    client = Client()
    assert client.login(username="member", password=PASSWORD)
    return client


def ask_for_reset(address):
    return Client().post("/account/reset/", {"email": address}, follow=True)


def test_an_operators_accounts_sign_in_by_exact_name_with_or_without_an_address(member):
    User.objects.create_user("Member", "", NEW)
    assert sign_in("member").url == "/"
    assert gets_in("Member", NEW)
    assert not gets_in("Member")


@pytest.mark.parametrize("typed", ["MEMBER", " member ", "Member@Example.org"])
def test_other_capitals_and_the_address_sign_in_too(member, typed):
    applicant = {"is_active": False, "application": "unverified"}
    User.objects.create_user("squatter", member.email, NEW, **applicant)
    assert sign_in(typed).wsgi_request.user == member
    assert not gets_in(typed, NEW)


def test_a_name_or_an_address_that_fits_two_accounts_signs_in_to_neither(member):
    User.objects.create_user("Member", member.email, PASSWORD)
    assert not any(map(gets_in, ("MEMBER", member.email)))


@pytest.mark.parametrize("name", ["member", "nobody"])
def test_other_spellings_get_no_more_guesses(member, name):
    spellings = [name, name.upper(), name.title()] * 2
    assert [sign_in(each, "wrong").status_code for each in spellings] == [200] * 5 + [429]
    assert gets_in(member.email) == (name == "nobody")


@pytest.mark.parametrize(("to", "led"), [("/teams/", "/teams/"), ("https://example.org/", "/")])
def test_signing_in_leads_only_to_this_site(member, to, led):
    assert sign_in("member", at=f"/account/sign-in/?next={to}").url == led


def test_the_password_is_changed_with_the_released_fields(members_client):
    data = {"old_password": PASSWORD, "new_password1": NEW, "new_password2": NEW}
    assert members_client.post("/account/password/", data).url == "/account/"
    assert gets_in("member", NEW)


def test_the_change_form_is_no_place_to_guess(members_client):
    tries = [members_client.post("/account/password/", {"old_password": "x"}) for _ in range(11)]
    assert [each.status_code for each in tries] == [200] * 10 + [429]


@pytest.mark.parametrize("at", ["/account/sign-in/", "/admin/login/"])
def test_five_wrong_guesses_at_either_door_shut_both(member, at):
    User.objects.update(is_staff=True)
    assert gets_in("member", at=at)
    assert [sign_in("member", "wrong", at=at).status_code for _ in range(6)] == [200] * 5 + [429]
    assert "tried too often" in sign_in("member").text
    assert not gets_in("member", at="/admin/login/")


def test_right_passwords_are_never_throttled(member, proxy):
    assert all(gets_in("member", **coming_from("192.0.2.1")) for _ in range(35))


def test_a_stranger_cannot_lock_the_owner_out_or_forge_an_address(member, proxy):
    forged = [coming_from(f"198.51.100.{n}, 192.0.2.1") for n in range(120)]
    assert [sign_in("member", "wrong", **each).status_code for each in forged].count(200) == 5
    assert gets_in("member", **coming_from("192.0.2.2"))


@pytest.mark.parametrize("address", ["192.0.2.1:{}", "2001:db8::{}", "[2001:db8::{}]:443"])
def test_one_address_cannot_try_a_password_on_every_account(member, proxy, address):
    tries = [sign_in(f"user{n}", **coming_from(address.format(n))) for n in range(31)]
    assert [each.status_code for each in tries] == [200] * 30 + [429]
    assert gets_in("member", **coming_from("192.0.2.2"))


@pytest.mark.parametrize("header", ["", "nonsense"])
def test_a_proxy_that_names_no_one_does_not_share_one_limit_among_all(member, proxy, header):
    for number in range(40):
        sign_in(f"user{number}", **coming_from(header))
    assert gets_in("member", **coming_from(header))


def test_without_a_proxy_the_header_is_ignored(member):
    tries = [sign_in("member", "wrong", **coming_from(f"192.0.2.{n}")) for n in range(6)]
    assert tries[-1].status_code == 429


def test_many_addresses_share_an_accounts_limit_until_its_password_is_new(member, proxy):
    tries = [sign_in("member", "wrong", **coming_from(f"192.0.2.{n}")) for n in range(101)]
    assert [each.status_code for each in tries] == [200] * 100 + [429]
    assert gets_in("member", reset_password(member), **coming_from("192.0.2.1"))


def test_sign_ups_are_throttled_for_each_address(settings, proxy):
    settings.SIGNUP = "open"
    tries = [sign_up(f"user{n}", f"{n}@example.org", **coming_from("192.0.2.1")) for n in range(11)]
    assert [each.status_code for each in tries] == [200] * 10 + [429]
    assert "tried too often" in tries[-1].text
    assert sign_up(**coming_from("192.0.2.2")).status_code == 200


def test_a_reset_link_works_once_and_ends_other_sessions(members_client, mail_to, client):
    ask_for_reset("Member@Example.org")
    link = link_in(mail_to("member@example.org")[0].body)
    done = client.post(client.get(link).url, {"password1": NEW, "password2": NEW}, follow=True)
    assert "Your password was changed" in done.text
    assert gets_in("member", NEW)
    assert members_client.get("/account/").status_code == 302
    assert "was used, or has expired" in Client().get(link, follow=True).text


def test_resets_are_throttled_and_do_not_tell_who_has_an_account(member, mail_to):
    assert ask_for_reset(member.email).text == ask_for_reset("nobody@example.org").text
    assert [ask_for_reset(member.email).status_code for _ in range(5)] == [200] * 4 + [429]
    assert (len(mail_to(member.email)), mail_to("nobody@example.org")) == (5, [])


def test_a_new_address_is_used_only_once_confirmed(members_client, member, mail_to, confirm):
    members_client.post("/account/email/", {"email": "New@example.org", "password": PASSWORD})
    assert "new@example.org" in members_client.get("/account/email/").text
    ask_for_reset("new@example.org")
    assert len(mail_to("new@example.org")) == 1
    assert User.objects.get().email == member.email
    confirm("new@example.org")
    assert User.objects.get().email == "new@example.org"
    assert "was changed" in mail_to(member.email)[0].subject
    ask_for_reset(member.email)
    assert len(mail_to(member.email)) == 1


def test_changing_the_address_needs_the_password(members_client, mail_to):
    page = members_client.post("/account/email/", {"email": "new@example.org", "password": "x"})
    assert "not your password" in page.text
    assert mail_to("new@example.org") == []


def test_a_cancelled_change_kills_its_link(members_client, member, confirm):
    members_client.post("/account/email/", {"email": "new@example.org", "password": PASSWORD})
    members_client.post("/account/email/", {"do": "cancel"})
    assert confirm("new@example.org").status_code == 404
    assert User.objects.get().email == member.email


@pytest.mark.parametrize(
    ("headers", "is_secure"),
    [
        ({"Host": "board.example.org"}, True),
        ({"Host": "127.0.0.1:8000", "X-Forwarded-For": "192.0.2.1"}, True),
        ({"Host": "127.0.0.1:8000"}, False),
    ],
)
def test_cookies_are_secure_only_through_the_proxy(settings, member, headers, is_secure):
    settings.SITE_URL = "https://board.example.org"
    settings.ALLOWED_HOSTS = ["board.example.org", "127.0.0.1"]
    cookies = sign_in("member", headers=headers).cookies
    assert [bool(each["secure"]) for each in cookies.values()] == [is_secure] * 2


def test_links_name_the_site_whatever_host_was_asked(settings, member, mail_to, client):
    settings.SITE_URL, settings.ALLOWED_HOSTS = "https://board.example.org", ["*"]
    client.post("/account/reset/", {"email": member.email}, headers={"Host": "example.net"})
    assert link_in(mail_to(member.email)[0].body).startswith("https://board.example.org/account/")


def test_a_token_notes_the_day_of_its_use_with_one_write(owner, django_assert_num_queries):
    token = owner.user.api_tokens.get()
    assert token.last_used_on is None
    with django_assert_num_queries(3):
        owner.get("/api/v1/me/")
    with django_assert_num_queries(2):
        owner.get("/api/v1/me/")
    token.refresh_from_db()
    assert owner.get("/account/").text.count(token.last_used_on.isoformat()) == 2


def by_link(client, user, mail_to):
    ask_for_reset(user.email)
    form = client.get(link_in(mail_to(user.email)[0].body)).url
    client.post(form, {"password1": NEW, "password2": NEW})


def by_form(client, user, mail_to):
    data = {"old_password": PASSWORD, "new_password1": NEW, "new_password2": NEW}
    client.post("/account/password/", data)


def by_command(client, user, mail_to):
    reset_password(user)


@pytest.mark.parametrize("renew", [by_link, by_form, by_command])
def test_a_new_password_kills_a_link_asked_for_with_the_old_one(
    members_client, member, mail_to, confirm, renew
):
    members_client.post("/account/email/", {"email": "thief@example.org", "password": PASSWORD})
    renew(members_client, member, mail_to)
    assert not gets_in("member")
    confirm("thief@example.org")
    assert User.objects.get().email == "member@example.org"


def test_a_site_without_a_mail_server_says_where_its_links_go(members_client, member, settings):
    def pages():
        paths = ("reset/", "reset/sent/", "email/", "email/sent/")
        return ["no mail server" in members_client.get(f"/account/{each}").text for each in paths]

    assert pages() == [True] * 4
    settings.EMAIL_HOST = "127.0.0.1"
    assert pages() == [False] * 4


@pytest.mark.parametrize("to", ["http://[", "https://example.org/"])
def test_allauths_pages_lead_only_to_this_site_too(client, to):
    asked = client.post("/account/reset/", {"email": "nobody@example.org", "next": to})
    assert asked.url == "/account/reset/sent/"


def test_an_address_that_outgrows_its_limit_in_lower_case_is_refused(members_client):
    data = {"email": f"{'İ' * 200}@example.org", "password": PASSWORD}
    assert "Enter a valid email" in members_client.post("/account/email/", data).text
