import pytest
from django.test import Client

from tests.mail_server import link_in
from webapp.accounts.models import OutgoingEmail, User
from webapp.accounts.tasks import send_letter

PASSWORD = "plum-ladder-41"


def send_all():
    for pk in OutgoingEmail.objects.order_by("pk").values_list("pk", flat=True):
        send_letter(pk)


@pytest.fixture
def mail_to(mailoutbox):
    def mail_to(address):
        send_all()
        return [message for message in mailoutbox if message.to == [address]]

    return mail_to


@pytest.fixture
def confirm(mail_to):
    def confirm(address, number=-1):
        return Client().post(link_in(mail_to(address)[number].body), follow=True)

    return confirm


@pytest.fixture
def member():
    """An account that an operator made, with a password and an address."""
    return User.objects.create_user("member", "member@example.org", PASSWORD)


def sign_up(username="newcomer", email="newcomer@example.org", password=PASSWORD, **options):
    data = {"username": username, "email": email, "password1": password, "password2": password}
    return Client().post("/account/sign-up/", data, follow=True, **options)


def sign_in(username, password=PASSWORD, *, at="/account/sign-in/", **options):
    return Client().post(at, {"username": username, "password": password}, **options)


def gets_in(username, password=PASSWORD, **options):
    return sign_in(username, password, **options).wsgi_request.user.is_authenticated
