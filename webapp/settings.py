"""Every setting. Those that can differ come from the environment: see docs/operating.md."""

import secrets
from pathlib import Path
from typing import Any

import django_stubs_ext
import environ

from webapp.accounts import environment
from webapp.home import WORKER_NAME_PATTERN, create_home, home_path, kept

django_stubs_ext.monkeypatch()  # lets Django's generic classes be subscripted
env = environ.Env()
env.prefix = "MEDALBOARD_"

HOME = home_path()
create_home(HOME)
SCRATCH_DIR = HOME / "tmp"
# Part of every container's name, so that sites can share an engine.
SITE_KEY = kept(HOME / "site-key", lambda: secrets.token_hex(4))

WORKER_NAME = env.str("WORKER_NAME", default="") or "local"
if not WORKER_NAME_PATTERN.fullmatch(WORKER_NAME):
    raise ValueError("a worker's name has up to 60 lower-case letters, digits and hyphens")
SANDBOX_ROOT = HOME / "sandboxes" / WORKER_NAME
CONTAINER_RUNTIME = env.str("RUNTIME", default="")
WORKER_GONE_SECONDS = max(env.int("WORKER_GONE_SECONDS", default=180), 10)

GRADING_MEMORY_BYTES = env.int("GRADING_MEMORY_GB", default=16) * 1024**3
GRADING_SECONDS = env.int("GRADING_SECONDS", default=900)
VETTING_MEMORY_BYTES = env.int("VETTING_MEMORY_GB", default=32) * 1024**3
APPROVALS = env.int("APPROVALS", default=2)
if APPROVALS < 1:
    raise ValueError("a competition needs at least one approval")
RAW_DIRS = [HOME / "raw", *map(Path, env.list("RAW_DIRS", default=[]))]
if not all(folder.is_absolute() for folder in RAW_DIRS):
    raise ValueError("folders of raw data need absolute paths")
REGISTRIES = env.list("REGISTRIES", default=[])  # each a host or a host/prefix

DAILY_UPLOADS = env.int("DAILY_UPLOADS", default=5)  # for each competition
STORAGE_BYTES = env.int("STORAGE_GB", default=100) * 1024**3  # for each user
if DAILY_UPLOADS < 0 or STORAGE_BYTES < 0:
    raise ValueError("a quota cannot be negative")

# The model that reads runs' logs and code for rule violations.
JUDGE_URL = env.str("JUDGE_URL", default="")
JUDGE_MODEL = env.str("JUDGE_MODEL", default="")
JUDGE_KEY = env.str("JUDGE_KEY", default="")
JUDGE_CHUNK_CHARACTERS = env.int("JUDGE_CHUNK_CHARACTERS", default=60_000)
JUDGE_CHUNKS = env.int("JUDGE_CHUNKS", default=40)  # for each run
if bool(JUDGE_URL) != bool(JUDGE_MODEL):
    raise ValueError("the judge needs both a URL and a model")
if JUDGE_CHUNK_CHARACTERS < 4000 or JUDGE_CHUNKS < 1:
    raise ValueError("the judge needs at least one chunk, of 4,000 characters or more")

SECRET_KEY = env.str("SECRET_KEY", default="") or kept(HOME / "secret-key")
# Apart from SECRET_KEY, so that changing that one loses no stored secret.
ENCRYPTION_KEY = env.str("ENCRYPTION_KEY", default="") or kept(HOME / "encryption-key")
DEBUG = env.bool("DEBUG", default=False)
_HOSTS = env.list("HOSTS", default=[])
LOCAL_HOSTS = ["localhost", "127.0.0.1", "[::1]"]
ALLOWED_HOSTS = [*LOCAL_HOSTS, *_HOSTS]
CSRF_TRUSTED_ORIGINS = [f"https://{host}" for host in _HOSTS]
PROXIES = env.int("PROXIES", default=1 if _HOSTS else 0)  # each adds to X-Forwarded-For
if PROXIES < 0:
    raise ValueError("the number of proxies cannot be negative")

_MAIL = environment.mail_server(env.str("EMAIL_URL", default=""))
DEFAULT_FROM_EMAIL = environment.sender(env.str("EMAIL_FROM", default=""), _MAIL)
EMAIL_HOST, EMAIL_PORT, EMAIL_TIMEOUT = _MAIL.host, _MAIL.port, 20
EMAIL_HOST_USER, EMAIL_HOST_PASSWORD = _MAIL.user, _MAIL.password
EMAIL_USE_TLS, EMAIL_USE_SSL = _MAIL.scheme == "smtp+tls", _MAIL.scheme == "smtp+ssl"
if not EMAIL_HOST:
    EMAIL_BACKEND = "webapp.accounts.delivery.LogBackend"
SITE_URL = environment.site_url(env.str("SITE_URL", default=""), _HOSTS, _MAIL)
LOCAL_PORT = env.int("PORT", default=8000)  # for links, where there is no SITE_URL

INSTALLED_APPS = [
    "webapp.core",
    "webapp.accounts",
    "webapp.competitions",
    "webapp.entries",
    "webapp.providers",
    "webapp.workers",
    "webapp.boards",
    "webapp.vetting",
    "webapp.contamination",
    "webapp.quotas",
    "webapp.review",
    "webapp.plagiarism",
    "allauth",
    "allauth.account",
    "allauth.socialaccount",
    "allauth.socialaccount.providers.github",
    "django.contrib.admin",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "django.forms",
    "django_htmx",
    "drf_spectacular",
    "rest_framework",
]

MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "webapp.accounts.middleware.SecureCookiesMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "csp.middleware.CSPMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "webapp.core.uploads.BodyLimitMiddleware",  # before the CSRF check, which reads the body
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "allauth.account.middleware.AccountMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
]

ROOT_URLCONF = "webapp.urls"
WSGI_APPLICATION = "webapp.wsgi.application"
TIME_ZONE = "UTC"
USE_I18N = False

DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
DATABASES: dict[str, dict[str, Any]] = {
    "default": {
        "ENGINE": "django.db.backends.sqlite3",
        "NAME": HOME / "site.sqlite3",
        # Without IMMEDIATE, a transaction that reads and then writes fails instead of waiting.
        "OPTIONS": {
            "init_command": "PRAGMA journal_mode=WAL",
            "timeout": 30,
            "transaction_mode": "IMMEDIATE",
        },
    }
}
if env.str("DATABASE_URL", default=""):
    DATABASES["default"] = env.db("DATABASE_URL")

# Throttles count here, so that every process sees the same counts, also after a restart.
CACHES = {
    "default": {
        "BACKEND": "django.core.cache.backends.db.DatabaseCache",
        "LOCATION": "accounts_cache",
        "OPTIONS": {"MAX_ENTRIES": 100_000},
    }
}

BROKER_FILE = HOME / "broker.sqlite3"
CELERY_BROKER_URL = f"sqla+sqlite:///{BROKER_FILE}"
CELERY_BROKER_TRANSPORT_OPTIONS = {"connect_args": {"timeout": 30}}
IMAGE_QUEUE = "images"  # any host with an engine; attempts go to their own worker's queue
REVIEW_QUEUE = "review"  # so that no upload waits behind a detector
CELERY_TASK_ROUTES = {
    "check_agent": {"queue": IMAGE_QUEUE},
    "inspect_run": {"queue": REVIEW_QUEUE},
}
CELERY_TASK_IGNORE_RESULT = True
CELERY_WORKER_ENABLE_REMOTE_CONTROL = False  # the SQLite broker cannot broadcast
CELERY_WORKER_HIJACK_ROOT_LOGGER = False
CELERY_WORKER_PREFETCH_MULTIPLIER = 64  # on this broker, a full window stalls for 2 s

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

SIGNUP = environment.signup_mode(env.str("SIGNUP", default="") or "closed", _HOSTS, _MAIL)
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

_GITHUB_APPS = environment.github_apps(
    env.str("GITHUB_CLIENT_ID", default=""), env.str("GITHUB_SECRET", default="")
)
_GITHUB_URL = environment.origin(
    "GITHUB_URL", env.str("GITHUB_URL", default="") or "https://github.com"
)
SOCIALACCOUNT_PROVIDERS: dict[str, dict[str, Any]] = {
    "github": {"APPS": _GITHUB_APPS, "OAUTH_PKCE_ENABLED": True}
}
if _GITHUB_URL != "https://github.com":  # Enterprise Server, whose API is under /api/v3
    SOCIALACCOUNT_PROVIDERS["github"]["GITHUB_URL"] = _GITHUB_URL
SOCIALACCOUNT_ADAPTER = "webapp.accounts.adapters.GitHubAdapter"
SOCIALACCOUNT_FORMS = {"signup": "webapp.accounts.forms.GitHubSignUpForm"}
SOCIALACCOUNT_AUTO_SIGNUP = False  # they choose a name, under the same rules as everyone

# The wheel carries templates/ and static/ inside this package; a checkout has them beside it.
_PACKAGE = Path(__file__).resolve().parent
_ASSETS = _PACKAGE if (_PACKAGE / "templates").is_dir() else _PACKAGE.parent

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [_ASSETS / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "builtins": ["webapp.core.templatetags.formatting"],
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "webapp.accounts.views.ways_in",
            ],
        },
    }
]
FORM_RENDERER = "webapp.core.forms.Renderer"

MEDIA_ROOT = HOME / "files"  # never served as it is: each download checks who asks
FILE_UPLOAD_TEMP_DIR = SCRATCH_DIR  # on the same disk, so that storing an upload is a rename
FILE_UPLOAD_PERMISSIONS = 0o600
STORAGES = {
    "default": {"BACKEND": "django.core.files.storage.FileSystemStorage"},
    "staticfiles": {"BACKEND": "whitenoise.storage.CompressedStaticFilesStorage"},
}

STATIC_URL = "/static/"
STATIC_ROOT = HOME / "static"
STATIC_ROOT.mkdir(exist_ok=True)
STATICFILES_DIRS = [_ASSETS / "static"]
STATICFILES_FINDERS = [
    "django.contrib.staticfiles.finders.FileSystemFinder",
    "django.contrib.staticfiles.finders.AppDirectoriesFinder",
    "webapp.core.finders.PlotlyFinder",
]

CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        "default-src": ["'self'"],
        "style-src": ["'self'", "'unsafe-inline'"],  # Plotly needs inline styles and blobs
        "img-src": ["'self'", "data:", "blob:"],
        "base-uri": ["'none'"],
        # Browsers hold a form's redirect to this too.
        "form-action": ["'self'", _GITHUB_URL] if _GITHUB_APPS else ["'self'"],
        "frame-ancestors": ["'none'"],
    }
}

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": ["webapp.accounts.authentication.BearerAuthentication"],
    "DEFAULT_PERMISSION_CLASSES": ["rest_framework.permissions.IsAuthenticatedOrReadOnly"],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_PAGINATION_CLASS": "rest_framework.pagination.PageNumberPagination",
    "DEFAULT_SCHEMA_CLASS": "drf_spectacular.openapi.AutoSchema",
    "EXCEPTION_HANDLER": "webapp.core.api.handle_exception",
    "PAGE_SIZE": 100,
}
SPECTACULAR_SETTINGS = {
    "TITLE": "Medalboard",
    "VERSION": "1",
    "COMPONENT_SPLIT_REQUEST": True,
    "ENUM_NAME_OVERRIDES": {
        "AgentState": "webapp.entries.models.AgentState",
        "AttemptState": "webapp.workers.models.AttemptState",
        "ArchiveState": "webapp.entries.models.ArchiveState",
        "RunState": "webapp.entries.models.RunState",
    },
}

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "{asctime} {levelname} {name}: {message}", "style": "{"}},
    "handlers": {"console": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["console"], "level": "WARNING"},
    "loggers": {
        "django": {"handlers": [], "level": "WARNING"},
        "django.request": {"level": "ERROR"},  # a 404 is no news
        "webapp": {"level": env.str("LOG_LEVEL", default="INFO").upper()},
        "webapp.accounts.delivery": {"level": "INFO"},  # without a server, the log is the mailbox
    },
}
