"""Mail, sign-up and signing in."""

from typing import Any

from webapp.accounts import environment
from webapp.settings import env
from webapp.settings.site import PUBLIC_HOSTS, SITE_KEY

_MAIL = environment.mail_server(env.text("EMAIL_URL"))
DEFAULT_FROM_EMAIL = environment.sender(env.text("EMAIL_FROM"), _MAIL)
EMAIL_HOST, EMAIL_PORT, EMAIL_TIMEOUT = _MAIL.host, _MAIL.port, 20
EMAIL_HOST_USER, EMAIL_HOST_PASSWORD = _MAIL.user, _MAIL.password
EMAIL_USE_TLS, EMAIL_USE_SSL = _MAIL.scheme == "smtp+tls", _MAIL.scheme == "smtp+ssl"
if not EMAIL_HOST:
    EMAIL_BACKEND = "webapp.accounts.delivery.LogBackend"
SITE_URL = environment.site_url(env.text("SITE_URL"), PUBLIC_HOSTS, _MAIL)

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

SIGNUP = environment.signup_mode(env.text("SIGNUP", "closed"), PUBLIC_HOSTS, _MAIL)
ACCOUNT_ADAPTER = "webapp.accounts.adapters.AccountAdapter"
ACCOUNT_FORMS = {
    "signup": "webapp.accounts.forms.SignUpForm",
    "reset_password": "webapp.accounts.forms.ResetPasswordForm",
    "reset_password_from_key": "webapp.accounts.forms.NewPasswordForm",
}
ACCOUNT_SIGNUP_FIELDS = ["username*", "email*", "password1*", "password2*"]
# The adapter asks it of applicants. "mandatory" would ask it of the accounts that operators make.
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

_GITHUB_APPS = environment.github_apps(env.text("GITHUB_CLIENT_ID"), env.text("GITHUB_SECRET"))
_GITHUB_URL = environment.origin("GITHUB_URL", env.text("GITHUB_URL", "https://github.com"))
SOCIALACCOUNT_PROVIDERS: dict[str, dict[str, Any]] = {
    "github": {"APPS": _GITHUB_APPS, "OAUTH_PKCE_ENABLED": True}
}
if _GITHUB_URL != "https://github.com":  # Enterprise Server, whose API is under /api/v3
    SOCIALACCOUNT_PROVIDERS["github"]["GITHUB_URL"] = _GITHUB_URL
GITHUB_ORIGINS = [_GITHUB_URL] if _GITHUB_APPS else []
SOCIALACCOUNT_ADAPTER = "webapp.accounts.adapters.GitHubAdapter"
SOCIALACCOUNT_FORMS = {"signup": "webapp.accounts.forms.GitHubSignUpForm"}
SOCIALACCOUNT_AUTO_SIGNUP = False  # they choose a name, under the same rules as everyone
