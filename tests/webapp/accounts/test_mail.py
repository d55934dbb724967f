import socket
import ssl
import threading
from datetime import timedelta
from ipaddress import ip_address

import pytest
from aiosmtpd.smtp import AuthResult
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from django.db import transaction
from django.utils import timezone

from tests.mail_server import MailServer, link_in
from tests.webapp.accounts.conftest import send_all
from webapp.accounts import mail
from webapp.accounts.mail import notify, party_members
from webapp.accounts.models import OutgoingEmail, Team, User
from webapp.accounts.parties import Party

SMTP = "django.core.mail.backends.smtp.EmailBackend"
MAIL = {"EMAIL_URL": "smtp://127.0.0.1", "EMAIL_FROM": "board@example.org"}


@pytest.fixture
def send_by(settings, settings_with):
    def send_by(url):
        for name, value in settings_with(**{**MAIL, "EMAIL_URL": url}).items():
            if name.startswith(("EMAIL_", "DEFAULT_FROM")):
                setattr(settings, name, value)
        settings.EMAIL_BACKEND = SMTP

    return send_by


@pytest.fixture
def server(send_by):
    server = MailServer()
    send_by(f"smtp://127.0.0.1:{server.port}")
    return server


def test_a_notice_is_plain_text_with_a_link_whatever_its_subject(server, member):
    subject = "Zoë\r\nBcc: other@example.org\0\u2028" + "é" * 500
    with server:
        notify([member, member], subject, "<b>Done</b>\n.\nmore", path="/entries/1/")
        send_all()
    (message,) = server.messages
    assert message["Subject"].lstrip().startswith("[Medalboard] Zoë Bcc: other@example.org éé")
    assert (message["To"], message["From"], message["Bcc"]) == (
        member.email,
        MAIL["EMAIL_FROM"],
        None,
    )
    assert message.get_content_type() == "text/plain"
    assert message.get_content().splitlines()[:3] == ["<b>Done</b>", ".", "more"]
    assert link_in(message.get_content()) == "http://testserver/entries/1/"
    assert not OutgoingEmail.objects.exists()


def test_mail_waits_unreadable_for_a_server_that_is_down_or_busy(server, member):
    notify([member], "News", "a private link")
    for _ in range(5):
        send_all()
    assert "private" not in str(OutgoingEmail.objects.values().get())
    with server:
        server.refusal = "451 Try again later"
        send_all()
        assert OutgoingEmail.objects.get().due_at is not None
        server.refusal = None
        send_all()
    assert len(server.messages) == 1


def test_mail_is_given_up_for_an_unknown_mailbox_or_after_a_week(server, member, caplog):
    notify([member], "Old", "")
    OutgoingEmail.objects.update(created_at=timezone.now() - timedelta(days=8))
    send_all()
    with server:
        server.refusal = "550 No such mailbox"
        notify([member], "Misaddressed", "")
        send_all()
    assert not OutgoingEmail.objects.exists()
    assert caplog.text.count("was given up") == 2


def test_a_server_that_hangs_holds_only_one_thread(send_by, settings, member):
    notify([member], "News", "")
    email = OutgoingEmail.objects.get()
    with socket.create_server(("127.0.0.1", 0)) as silent:
        send_by(f"smtp://127.0.0.1:{silent.getsockname()[1]}")
        first = threading.Thread(target=mail.deliver_email, args=[email])
        first.start()
        with silent.accept()[0]:
            assert mail.deliver_email(email) > 0
            silent.setblocking(False)
            with pytest.raises(BlockingIOError):
                silent.accept()
        first.join()


@pytest.mark.parametrize("scheme", ["smtp+tls", "smtp+ssl"])
def test_tls_needs_a_trusted_certificate_and_sends_the_password(
    send_by, member, tmp_path, monkeypatch, scheme
):
    pem = tmp_path / "server.pem"
    pem.write_bytes(certificate_and_key())
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(pem)
    seen = []
    server = MailServer(
        **{"tls_context" if scheme == "smtp+tls" else "ssl_context": context},
        auth_require_tls=False,
        authenticator=lambda *given: seen.append(tuple(given[-1])) or AuthResult(success=True),
    )
    send_by(f"{scheme}://me%40example.org:a%2Fb+c@127.0.0.1:{server.port}")
    with server:
        notify([member], "News", "")
        send_all()
        assert seen == server.messages == []
        monkeypatch.setenv("SSL_CERT_FILE", str(pem))
        send_all()
    assert (seen, len(server.messages)) == ([(b"me@example.org", b"a/b+c")], 1)


def certificate_and_key():
    key, now = ec.generate_private_key(ec.SECP256R1()), timezone.now()
    name = x509.Name.from_rfc4514_string("CN=mail")
    day = timedelta(days=1)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        .add_extension(
            x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]), False
        )
        .sign(key, hashes.SHA256())
    )
    private = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    return certificate.public_bytes(Encoding.PEM) + private


def test_a_notice_is_rolled_back_with_its_cause(member):
    with transaction.atomic():
        notify([member], "News", "")
        assert OutgoingEmail.objects.exists()
        transaction.set_rollback(True)
    assert not OutgoingEmail.objects.exists()


def test_notices_go_to_active_members_with_an_address_who_want_them(member, owner, stranger):
    team = Team.objects.create(name="Owls")
    gone = User.objects.create_user("gone", "gone@example.org", is_active=False)
    User.objects.filter(username="owner").update(email="owner@example.org")
    owner.post("/account/notices/")
    team.members.set([member, owner.user, stranger.user, gone])
    notify(party_members(Party(owner.user, team)), "News", "")
    assert [email.address for email in OutgoingEmail.objects.all()] == [member.email]
    owner.post("/account/notices/", {"wants_notices": "on"})
    notify(party_members(Party(owner.user)), "News", "")
    assert OutgoingEmail.objects.latest("pk").address == "owner@example.org"


def test_without_a_server_mail_goes_to_the_log(settings, settings_with, member, caplog):
    settings.EMAIL_BACKEND, settings.SITE_URL = settings_with()["EMAIL_BACKEND"], ""
    notify([member], "Café", "é", path="/" + "x" * 200)
    send_all()
    assert f"http://127.0.0.1:8000/{'x' * 200}" in caplog.text


def test_hosts_give_the_sites_address_and_one_proxy(settings_with):
    assert settings_with()["SIGNUP"] == "closed"
    found = settings_with(HOSTS=".example.org,board.example.org")
    assert (found["SITE_URL"], found["PROXIES"]) == ("https://board.example.org", 1)
    assert found["ACCOUNT_DEFAULT_HTTP_PROTOCOL"] == "https"


@pytest.mark.parametrize(
    ("variables", "named"),
    [
        ({"SIGNUP": "yes"}, "closed, approval or open"),
        ({"SIGNUP": "open", "HOSTS": "example.org"}, "EMAIL_URL"),
        ({"EMAIL_URL": "smtp://127.0.0.1"}, "EMAIL_FROM"),
        ({"EMAIL_FROM": "board@example.org"}, "EMAIL_URL"),
        ({**MAIL, "EMAIL_FROM": "Medalboard"}, "EMAIL_FROM"),
        ({**MAIL, "EMAIL_URL": "smtp://me:hunter2/x@127.0.0.1"}, "percent-encoded"),
        ({**MAIL, "EMAIL_URL": "https://example.org"}, "EMAIL_URL"),
        ({**MAIL, "HOSTS": "*"}, "SITE_URL"),
        ({"SITE_URL": "example.org"}, "SITE_URL"),
        ({"GITHUB_CLIENT_ID": "id"}, "GITHUB_SECRET"),
        ({"PROXIES": "-1"}, "PROXIES"),
    ],
)
def test_a_bad_combination_stops_the_start(settings_with, variables, named):
    with pytest.raises(ValueError, match=named) as stopped:
        settings_with(**variables)
    assert "hunter2" not in str(stopped.value)
