"""Mail, sign-up and signing in."""

from email.utils import parseaddr
from typing import Any
from urllib.parse import SplitResult

import environ

from webapp.settings import env
from webapp.settings.env import split_url
from webapp.settings.site import PUBLIC_HOSTS, SITE_KEY

_SMTP_PORTS = {"smtp": 25, "smtp+tls": 587, "smtp+ssl": 465}


def _split_server_url(url: str, *schemes: str) -> SplitResult | None:
    """Return None unless the URL has one of the schemes, a host, and no path or query."""
    parts = split_url(url.strip())
    if parts and parts.scheme in schemes and parts.hostname:
        return None if parts.path.strip("/") or parts.query else parts
    return None


def _read_mail_server(url: str) -> dict[str, Any]:
    parts = _split_server_url(url, *_SMTP_PORTS)
    if parts is None:  # the URL is not repeated: it may hold a password
        raise ValueError(
            "MEDALBOARD_EMAIL_URL must be like smtp+tls://USER:PASSWORD@HOST:587, starting with "
            "smtp, smtp+tls or smtp+ssl, and with any / ? # in the password percent-encoded"
        )
    config = environ.Env.email_url_config(parts.geturl())
    return {"EMAIL_PORT": _SMTP_PORTS[parts.scheme], **{k: v for k, v in config.items() if v}}


def _read_sender(sender: str) -> str:
    if not (sender or EMAIL_HOST):
        return "Medalboard <medalboard@localhost>"
    mailbox, _, domain = parseaddr(sender)[1].rpartition("@")
    if not (mailbox and domain and sender.isprintable()):
        raise ValueError("mail needs a sender: set MEDALBOARD_EMAIL_FROM to an email address")
    if not EMAIL_HOST:
        raise ValueError("MEDALBOARD_EMAIL_FROM needs a server: set MEDALBOARD_EMAIL_URL")
    return sender


def _read_origin(variable: str, default: str = "") -> str:
    parts = _split_server_url(env.text(variable, default), "http", "https")
    if parts is None or parts.username is not None:
        raise ValueError(f"MEDALBOARD_{variable} must be like https://example.org, with no path")
    return f"{parts.scheme}://{parts.netloc}"


def _read_site_url() -> str:
    """Return the site's address, or nothing for a site that only this machine reaches."""
    if env.text("SITE_URL"):
        return _read_origin("SITE_URL")
    named = [host for host in PUBLIC_HOSTS if not host.startswith((".", "*"))]
    if PUBLIC_HOSTS and not named and EMAIL_HOST:
        raise ValueError("links in mail need an address: set MEDALBOARD_SITE_URL")
    return f"https://{named[0]}" if named else ""


_MAIL = _read_mail_server(env.text("EMAIL_URL")) if env.text("EMAIL_URL") else {}
EMAIL_HOST: str = _MAIL.get("EMAIL_HOST", "")
EMAIL_PORT, EMAIL_TIMEOUT = _MAIL.get("EMAIL_PORT", 25), 20
EMAIL_HOST_USER = _MAIL.get("EMAIL_HOST_USER", "")
EMAIL_HOST_PASSWORD = _MAIL.get("EMAIL_HOST_PASSWORD", "")
EMAIL_USE_TLS, EMAIL_USE_SSL = "EMAIL_USE_TLS" in _MAIL, "EMAIL_USE_SSL" in _MAIL
if not EMAIL_HOST:
    EMAIL_BACKEND = "webapp.accounts.mail.LogBackend"
DEFAULT_FROM_EMAIL = _read_sender(env.text("EMAIL_FROM"))
SITE_URL = _read_site_url()

AUTH_USER_MODEL = "accounts.User"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator"},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]
LOGIN_URL = "sign-in"
LOGIN_REDIRECT_URL = LOGOUT_REDIRECT_URL = "home"
# Browsers share cookies across the ports of localhost.
SESSION_COOKIE_NAME = f"medalboard-{SITE_KEY}"
PASSWORD_RESET_TIMEOUT = 24 * 3600

SIGNUP = env.text("SIGNUP", "closed")
if SIGNUP not in ("closed", "approval", "open"):
    raise ValueError("MEDALBOARD_SIGNUP must be closed, approval or open")
if SIGNUP != "closed" and PUBLIC_HOSTS and not EMAIL_HOST:
    raise ValueError(
        "those who sign up at a public site must be sent a link: set MEDALBOARD_EMAIL_URL"
    )
ACCOUNT_ADAPTER = "webapp.accounts.adapters.AccountAdapter"
ACCOUNT_FORMS = {
    "signup": "webapp.accounts.forms.SignUpForm",
    "reset_password": "webapp.accounts.forms.ResetPasswordForm",
    "reset_password_from_key": "webapp.accounts.forms.NewPasswordForm",
}
ACCOUNT_SIGNUP_FIELDS = ["username*", "email*", "password1*", "password2*"]
# The adapter verifies applicants. "mandatory" would also verify the accounts that operators make.
ACCOUNT_EMAIL_VERIFICATION = "none"
ACCOUNT_EMAIL_CONFIRMATION_EXPIRE_DAYS = 3
ACCOUNT_CHANGE_EMAIL = True  # one address each
ACCOUNT_PREVENT_ENUMERATION = "strict"  # an unconfirmed claim keeps no one from an address
ACCOUNT_EMAIL_UNKNOWN_ACCOUNTS = False
ACCOUNT_DEFAULT_HTTP_PROTOCOL = "https" if SITE_URL.startswith("https:") else "http"
ACCOUNT_RATE_LIMITS = {
    "guess": "5/5m/key",  # at one account, from one address
    "guess_from_address": "30/5m/key",
    "guess_at_account": "100/h/key",
    "signup": "10/m/ip,60/h/ip",
    "reset_password": "20/m/ip,5/h/key",
    "confirm_email": "5/h/key",
    "manage_email": "10/h/user",
    "change_password": "10/5m/user",
    "create_team": "60/h/user",
    "invite": "100/h/user",
}

_GITHUB_APP = {"client_id": env.text("GITHUB_CLIENT_ID"), "secret": env.text("GITHUB_SECRET")}
_GITHUB_APPS = [_GITHUB_APP] if any(_GITHUB_APP.values()) else []
if _GITHUB_APPS and not all(_GITHUB_APP.values()):
    raise ValueError(
        "GitHub sign-in needs both MEDALBOARD_GITHUB_CLIENT_ID and MEDALBOARD_GITHUB_SECRET"
    )
_GITHUB_URL = _read_origin("GITHUB_URL", "https://github.com")
SOCIALACCOUNT_PROVIDERS: dict[str, dict[str, Any]] = {
    "github": {"APPS": _GITHUB_APPS, "OAUTH_PKCE_ENABLED": True}
}
if _GITHUB_URL != "https://github.com":  # Enterprise Server, whose API is under /api/v3
    SOCIALACCOUNT_PROVIDERS["github"]["GITHUB_URL"] = _GITHUB_URL
GITHUB_ORIGINS = [_GITHUB_URL] if _GITHUB_APPS else []
SOCIALACCOUNT_ADAPTER = "webapp.accounts.adapters.GitHubAdapter"
SOCIALACCOUNT_FORMS = {"signup": "webapp.accounts.forms.GitHubSignUpForm"}
SOCIALACCOUNT_AUTO_SIGNUP = False  # they choose a name, under the same rules as everyone
