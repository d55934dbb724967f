"""Email goes into an outbox in the caller's transaction, and a step delivers it, with retries."""

import logging
import smtplib
import threading
from collections.abc import Iterable, Sequence
from datetime import timedelta

from allauth.core import context
from django.conf import settings
from django.core.mail import EmailMessage
from django.core.mail.backends.base import BaseEmailBackend
from django.db.models import QuerySet
from django.urls import reverse
from django.utils import timezone
from django.utils.text import Truncator

from webapp.accounts.models import OutgoingEmail, User
from webapp.accounts.parties import Party
from webapp.core.encryption import decrypt, encrypt
from webapp.core.tasks.steps import schedule

logger = logging.getLogger(__name__)

MAX_SUBJECT_CHARACTERS = 180
GIVE_UP_AFTER = timedelta(days=7)
MAX_RETRY_SECONDS = 600

# Grading shares these threads, so a server that hangs may hold only one of them.
_send_lock = threading.Lock()


def notify(users: Iterable[User], subject: str, body: str, *, path: str = "") -> None:
    """Email those who are active, have an address and want notices. `path` becomes a link."""
    footer = f"-- \nSwitch these notices off at {absolute_url(reverse('account'))}"
    text = f"{with_link(body, path)}\n\n{footer}"
    for user in dict.fromkeys(users):
        if user.is_active and user.email and user.wants_notices:
            send_email(user.email, subject, text)


def send_email(address: str, subject: str, body: str) -> None:
    """Put an email in the outbox. Use it directly only for mail that cannot be switched off."""
    one_line = " ".join("".join(c if c.isprintable() else " " for c in subject).split())
    email = OutgoingEmail.objects.create(
        address=address,
        subject=f"[Medalboard] {Truncator(one_line).chars(MAX_SUBJECT_CHARACTERS)}"[:200],
        encrypted_body=encrypt(body),
    )
    schedule(email)


def party_members(party: Party) -> QuerySet[User]:
    return party.team.members.all() if party.team else User.objects.filter(pk=party.user.pk)


def with_link(body: str, path: str) -> str:
    return f"{body.rstrip()}\n\n{absolute_url(path)}" if path else body.rstrip()


def absolute_url(path: str) -> str:
    """Build a link. A public site's never come from the Host header, which the sender chooses."""
    if settings.SITE_URL:
        return f"{settings.SITE_URL}{path}"
    if context.request:
        return str(context.request.build_absolute_uri(path))
    return f"http://127.0.0.1:{settings.LOCAL_PORT}{path}"


def deliver_email(email: OutgoingEmail) -> float | None:
    message = EmailMessage(
        email.subject,
        decrypt(email.encrypted_body),
        to=[email.address],
        headers={"Auto-Submitted": "auto-generated"},
    )
    if not _send_lock.acquire(blocking=False):
        return _retry_delay(email)
    try:
        message.send()
    except OSError as error:  # SMTP's errors too
        return postpone_email(email, error)
    finally:
        _send_lock.release()
    email.delete()
    return None


def postpone_email(email: OutgoingEmail, error: Exception) -> float | None:
    if _is_permanent(error) or timezone.now() - email.created_at > GIVE_UP_AFTER:
        logger.error("Mail to %s was given up: %s", email.address, error)
        email.delete()
        return None
    logger.warning("Mail to %s will be tried again: %s", email.address, error)
    return _retry_delay(email)


def _is_permanent(error: Exception) -> bool:
    """Whether the recipient is refused for good. An operator can mend a password or a sender."""
    if not isinstance(error, smtplib.SMTPRecipientsRefused):
        return False
    return all(code in (550, 551, 553) for code, _ in error.recipients.values())


def _retry_delay(email: OutgoingEmail) -> float:
    age = (timezone.now() - email.created_at).total_seconds()
    return min(max(age / 2, 2), MAX_RETRY_SECONDS)


class LogBackend(BaseEmailBackend):
    """Logs mail where there is no server. Unlike the console backend, it leaves links whole."""

    def send_messages(self, email_messages: Sequence[EmailMessage]) -> int:
        for message in email_messages:
            logger.info("Mail to %s: %s\n%s", ", ".join(message.to), message.subject, message.body)
        return len(email_messages)
