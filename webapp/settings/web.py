"""Apps, middleware, templates, static files, and HTTPS behind a proxy."""

from pathlib import Path

import django_stubs_ext

from webapp.settings import env
from webapp.settings.accounts import GITHUB_ORIGINS, SITE_URL
from webapp.settings.site import DEBUG, HOME, LOCAL_HOSTS, PUBLIC_HOSTS

django_stubs_ext.monkeypatch()  # lets Django's generic classes be subscripted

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
    "webapp.mirror",
    "webapp.review",
    "webapp.review.plagiarism",
    "webapp.submissions",
    "webapp.execution",
    "webapp.api",
    "webapp.datasets",
    "webapp.operations",
    "allauth",
    "allauth.account",
    "allauth.socialaccount",
    "allauth.socialaccount.providers.github",
    "django.contrib.admin.apps.SimpleAdminConfig",  # the URLs load it, so that commands need not
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "django.forms",
    "django_filters",
    "django_htmx",
    "drf_spectacular",
    "rest_framework",
]

MIDDLEWARE = [
    "webapp.operations.middleware.RequestLogMiddleware",
    "webapp.operations.middleware.ProbeMiddleware",
    "django.middleware.security.SecurityMiddleware",
    "webapp.accounts.middleware.SecureCookiesMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "csp.middleware.CSPMiddleware",
    "webapp.api.middleware.PublicCorsMiddleware",
    "webapp.api.middleware.ApiResponseMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "webapp.api.middleware.BadInputMiddleware",
    "django.middleware.common.CommonMiddleware",
    "webapp.api.idempotency.ResentFormsMiddleware",
    "webapp.core.validation.BodyLimitMiddleware",  # before the CSRF check, which reads the body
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

# The wheel carries templates/ and static/ inside this package; a checkout has them beside it.
_PACKAGE = Path(__file__).resolve().parent.parent
_ASSETS = _PACKAGE if (_PACKAGE / "templates").is_dir() else _PACKAGE.parent

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [_ASSETS / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "builtins": ["webapp.core.formatting"],
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "webapp.accounts.views.sign_in_options",
            ],
        },
    }
]
FORM_RENDERER = "webapp.core.forms.Renderer"

STATIC_URL = "/static/"
STATIC_ROOT = HOME / "static"
STATIC_ROOT.mkdir(exist_ok=True)
STATICFILES_DIRS = [_ASSETS / "static"]
STATICFILES_FINDERS = [
    "django.contrib.staticfiles.finders.FileSystemFinder",
    "django.contrib.staticfiles.finders.AppDirectoriesFinder",
    "webapp.core.finders.PlotlyFinder",
    "webapp.core.finders.SwaggerFinder",
]

CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        "default-src": ["'self'"],
        "style-src": ["'self'", "'unsafe-inline'"],  # Plotly needs inline styles and blobs
        "img-src": ["'self'", "data:", "blob:"],
        "base-uri": ["'none'"],
        # Browsers hold a form's redirect to this too.
        "form-action": ["'self'", *GITHUB_ORIGINS],
        "frame-ancestors": ["'none'"],
    }
}


# Without it, SecureCookiesMiddleware decides for each request, and http://127.0.0.1 works too.
HTTPS_ONLY = env.flag("HTTPS_ONLY")
if HTTPS_ONLY:
    if not PUBLIC_HOSTS:
        raise ValueError("MEDALBOARD_HTTPS_ONLY needs the site's name in MEDALBOARD_HOSTS")
    if SITE_URL.startswith("http:"):
        raise ValueError("with MEDALBOARD_HTTPS_ONLY, MEDALBOARD_SITE_URL must start with https://")
    if DEBUG:
        raise ValueError("with MEDALBOARD_HTTPS_ONLY, MEDALBOARD_DEBUG must be off")
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_SSL_REDIRECT = SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = True
    SECURE_REDIRECT_EXEMPT = [r"^healthz$"]  # /readyz and /metrics are answered before this
    # A browser would hold every port of localhost to it.
    SECURE_HSTS_SECONDS = 0 if set(PUBLIC_HOSTS) & set(LOCAL_HOSTS) else 365 * 24 * 3600
    # Both would bind every name under the site's, and those belong to the operator's other hosts.
    SILENCED_SYSTEM_CHECKS = ["security.W005", "security.W021"]
