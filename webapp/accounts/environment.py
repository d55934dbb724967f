"""Reading the settings for accounts and mail. A ValueError stops the start with its message."""

from dataclasses import dataclass
from email.utils import parseaddr
from urllib.parse import SplitResult, unquote, urlsplit

SIGNUP_MODES = ("closed", "approval", "open")
SMTP_PORTS = {"smtp": 25, "smtp+tls": 587, "smtp+ssl": 465}


@dataclass(frozen=True)
class MailServer:
    host: str = ""
    port: int = 25
    user: str = ""
    password: str = ""
    scheme: str = "smtp"


def mail_server(url: str) -> MailServer:
    if not url:
        return MailServer()
    parts = _split(url, tuple(SMTP_PORTS))
    if parts is None:  # the URL is not repeated: it may hold a password
        raise ValueError(
            "MEDALBOARD_EMAIL_URL must be like smtp+tls://USER:PASSWORD@HOST:587, starting with "
            "smtp, smtp+tls or smtp+ssl, and with any / ? # in the password percent-encoded"
        )
    return MailServer(
        host=parts.hostname or "",
        port=parts.port or SMTP_PORTS[parts.scheme],
        user=unquote(parts.username or ""),
        password=unquote(parts.password or ""),
        scheme=parts.scheme,
    )


def sender(text: str, server: MailServer) -> str:
    if not (text or server.host):
        return "Medalboard <medalboard@localhost>"
    mailbox, _, domain = parseaddr(text)[1].rpartition("@")
    if not (mailbox and domain and text.isprintable()):
        raise ValueError("mail needs a sender: set MEDALBOARD_EMAIL_FROM to an email address")
    if not server.host:
        raise ValueError("MEDALBOARD_EMAIL_FROM needs a server: set MEDALBOARD_EMAIL_URL")
    return text


def origin(variable: str, url: str) -> str:
    parts = _split(url, ("http", "https"))
    if parts is None or parts.username is not None:
        raise ValueError(f"MEDALBOARD_{variable} must be like https://example.org, with no path")
    return f"{parts.scheme}://{parts.netloc}"


def site_url(url: str, hosts: list[str], server: MailServer) -> str:
    """Empty for a site that only this machine reaches."""
    if url:
        return origin("SITE_URL", url)
    named = [host for host in hosts if host and not host.startswith((".", "*"))]
    if hosts and not named and server.host:
        raise ValueError("links in mail need an address: set MEDALBOARD_SITE_URL")
    return f"https://{named[0]}" if named else ""


def signup_mode(mode: str, hosts: list[str], server: MailServer) -> str:
    if mode not in SIGNUP_MODES:
        raise ValueError("MEDALBOARD_SIGNUP must be closed, approval or open")
    if mode != "closed" and hosts and not server.host:
        raise ValueError(
            "those who sign up at a public site must be sent a link: set MEDALBOARD_EMAIL_URL"
        )
    return mode


def github_apps(client_id: str, secret: str) -> list[dict[str, str]]:
    if bool(client_id) != bool(secret):
        raise ValueError(
            "GitHub sign-in needs both MEDALBOARD_GITHUB_CLIENT_ID and MEDALBOARD_GITHUB_SECRET"
        )
    return [{"client_id": client_id, "secret": secret}] if client_id else []


def _split(url: str, schemes: tuple[str, ...]) -> SplitResult | None:
    try:
        parts = urlsplit(url)
        has_server = bool(parts.hostname) and parts.port != 0
    except ValueError:
        return None
    has_more = parts.path.strip("/") or parts.query or parts.fragment
    return parts if parts.scheme in schemes and has_server and not has_more else None
