from urllib.parse import parse_qs, urlsplit

import pytest
import requests
from allauth.socialaccount.models import SocialAccount, SocialToken
from allauth.socialaccount.providers.github.views import GitHubOAuth2Adapter
from django.test import Client

from tests.webapp.accounts.github import CLIENT_ID, SECRET, GitHub
from webapp.accounts.models import User

PATHS = {
    "authorize_url": "login/oauth/authorize",
    "access_token_url": "login/oauth/access_token",
    "profile_url": "api/v3/user",
    "emails_url": "api/v3/user/emails",
}


@pytest.fixture
def github(settings, monkeypatch):
    settings.SIGNUP = "open"
    apps = [{"client_id": CLIENT_ID, "secret": SECRET}]
    ours = settings.SOCIALACCOUNT_PROVIDERS["github"]
    settings.SOCIALACCOUNT_PROVIDERS = {"github": {**ours, "APPS": apps}}
    with GitHub() as github:
        for name, path in PATHS.items():  # allauth reads GITHUB_URL on import
            monkeypatch.setattr(GitHubOAuth2Adapter, name, f"{github.url}/{path}")
        yield github


def callback_for(client, **data):
    there = client.post("/account/github/sign-in/", data).url
    return requests.get(there, allow_redirects=False, timeout=60).headers["Location"]


def visit(client, **data):
    return client.get(callback_for(client, **data), follow=True)


def join(client, username="coder", email="coder@example.org"):
    assert "Finish signing up" in visit(client).text
    data = {"username": username, "email": email}
    return client.post("/account/github/sign-up/", data, follow=True)


def is_in(client):
    return client.get("/account/").status_code == 200


def test_without_credentials_there_is_no_github(client):
    assert "GitHub" not in client.get("/account/sign-in/").text
    assert client.post("/account/github/sign-in/").status_code == 404


def test_an_address_that_github_confirmed_needs_no_link(github, client, mail_to):
    join(client, email="work@example.org")
    assert is_in(client)
    user = User.objects.get()
    assert (user.email, user.is_limited) == ("work@example.org", True)
    assert mail_to(user.email) == []
    assert not SocialToken.objects.exists()
    assert visit(Client(), next="/teams/").request["PATH_INFO"] == "/teams/"


@pytest.mark.parametrize("email", ["coder@example.org", "typed@example.org"])
def test_any_other_address_needs_one(github, client, confirm, email):
    github.emails[0]["verified"] = False
    assert "Check your email" in join(client, email=email).text
    assert "Check your email" in visit(client).text
    assert not is_in(client)
    confirm(email)
    visit(client)
    assert is_in(client)


def test_github_does_not_skip_approval(github, settings, client, operator):
    settings.SIGNUP = "approval"
    assert "awaits an operator" in join(client).text
    assert "awaits an operator" in visit(client).text
    assert not is_in(client)
    operator.post(f"/staff/people/{User.objects.get(username='coder').pk}/", {"do": "approve"})
    visit(client)
    assert is_in(client)


def test_a_closed_site_takes_only_those_who_connected_github(github, settings, client, owner):
    settings.SIGNUP = "closed"
    assert "Sign-up is closed" in visit(client).text
    assert "can sign in to this account" in visit(owner, process="connect").text
    assert visit(client).wsgi_request.user == owner.user


def test_a_matching_address_takes_over_no_account(github, client, member):
    github.emails[0]["email"] = github.profile["email"] = member.email
    join(client, email=member.email)
    assert not is_in(client)
    assert (User.objects.count(), SocialAccount.objects.count()) == (1, 0)


def test_a_github_name_is_held_to_the_same_rules(github, client):
    github.profile["login"] = "Operator"
    assert "own name" in join(client, "Operator").text


def test_a_deactivated_user_stays_out(github, client):
    join(Client())
    User.objects.update(is_active=False)
    assert "deactivated" in visit(client).text
    assert not is_in(client)


def test_the_only_way_in_cannot_be_disconnected(github, client):
    join(client)
    data = {"account": SocialAccount.objects.get().pk}
    assert "no password" in client.post("/account/github/", data).text
    user = User.objects.get()
    user.set_password("plum-ladder-41")
    user.save()
    client.force_login(user)
    client.post("/account/github/", data)
    assert not SocialAccount.objects.exists()


def test_a_refusal_a_stale_code_and_anothers_callback_sign_no_one_in(github, client):
    join(Client())
    assert "did not sign you in" in client.get(callback_for(Client())).text
    callback = callback_for(client)
    github.codes.clear()
    assert "did not sign you in" in client.get(callback).text
    github.consents = False
    assert "You cancelled" in visit(client).text
    assert not is_in(client)


def test_the_callback_is_https_behind_the_proxy(github, settings, client):
    settings.ACCOUNT_DEFAULT_HTTP_PROTOCOL = "https"
    asked = parse_qs(urlsplit(client.post("/account/github/sign-in/").url).query)
    assert asked["redirect_uri"] == ["https://testserver/account/github/callback/"]
    assert asked["scope"] == ["user:email"]


@pytest.mark.parametrize("email", ["member@example.org", ""])
def test_an_account_that_an_operator_made_can_disconnect_github(github, client, member, email):
    User.objects.update(email=email)
    client.force_login(member)
    visit(client, process="connect")
    client.post("/account/github/", {"account": SocialAccount.objects.get().pk})
    assert not SocialAccount.objects.exists()


def test_a_reset_password_warns_that_github_still_signs_in(github, client):
    assert "/account/github/" in client.get("/account/reset/done/").text
