"""Sending what is in the outbox, and trying again while the mail server is away."""

import logging
import smtplib
import threading
from collections.abc import Sequence
from datetime import timedelta

from django.core.mail import EmailMessage
from django.core.mail.backends.base import BaseEmailBackend
from django.utils import timezone

from webapp.accounts.models import OutgoingEmail
from webapp.core.encryption import decrypt

logger = logging.getLogger(__name__)

KEPT_FOR = timedelta(days=7)
LONGEST_PAUSE_SECONDS = 600

# Grading shares these threads, so a server that hangs may hold only one of them.
_sending = threading.Lock()


def send_letter(letter: OutgoingEmail) -> float | None:
    message = EmailMessage(
        letter.subject,
        decrypt(letter.encrypted_body),
        to=[letter.address],
        headers={"Auto-Submitted": "auto-generated"},
    )
    if not _sending.acquire(blocking=False):
        return _pause(letter)
    try:
        message.send()
    except OSError as error:  # SMTP's errors too
        return postpone_letter(letter, error)
    finally:
        _sending.release()
    letter.delete()
    return None


def postpone_letter(letter: OutgoingEmail, error: Exception) -> float | None:
    if _is_for_good(error) or timezone.now() - letter.created_at > KEPT_FOR:
        logger.error("Mail to %s was given up: %s", letter.address, error)
        letter.delete()
        return None
    logger.warning("Mail to %s will be tried again: %s", letter.address, error)
    return _pause(letter)


def _is_for_good(error: Exception) -> bool:
    """Not a refused password or sender, which an operator can mend."""
    if not isinstance(error, smtplib.SMTPRecipientsRefused):
        return False
    return all(code in (550, 551, 553) for code, _ in error.recipients.values())


def _pause(letter: OutgoingEmail) -> float:
    age = (timezone.now() - letter.created_at).total_seconds()
    return min(max(age / 2, 2), LONGEST_PAUSE_SECONDS)


class LogBackend(BaseEmailBackend):
    """For a site without a mail server. Unlike Django's console backend, it leaves links whole."""

    def send_messages(self, email_messages: Sequence[EmailMessage]) -> int:
        for message in email_messages:
            logger.info("Mail to %s: %s\n%s", ", ".join(message.to), message.subject, message.body)
        return len(email_messages)
