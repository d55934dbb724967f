"""A real SMTP server on loopback, which keeps what it is sent."""

import email
import email.policy
import re
import socket

from aiosmtpd.controller import Controller


def link_in(text):
    return re.search(r"https?://\S+", text)[0]


class MailServer:
    """It can be entered again on the same port, as a server that comes back."""

    def __init__(self, **options):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.options = options
        self.messages = []
        self.refusal = None  # what to answer to each recipient

    @property
    def environment(self):
        return {
            "MEDALBOARD_EMAIL_URL": f"smtp://127.0.0.1:{self.port}",
            "MEDALBOARD_EMAIL_FROM": "Medalboard <board@example.org>",
        }

    def __enter__(self):
        self._controller = Controller(
            self, "127.0.0.1", self.port, ready_timeout=60, **self.options
        )
        self._controller.start()
        return self

    def __exit__(self, *_):
        self._controller.stop()

    def to(self, address, subject=""):
        return [m for m in self.messages if m["To"] == address and subject in m["Subject"]]

    async def handle_RCPT(self, server, session, envelope, address, options):  # noqa: N802
        envelope.rcpt_tos.append(address)
        return self.refusal or "250 OK"

    async def handle_DATA(self, server, session, envelope):  # noqa: N802
        self.messages.append(
            email.message_from_bytes(envelope.content, policy=email.policy.default)
        )
        return "250 OK"
