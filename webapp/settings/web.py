"""Apps, middleware, templates and static files."""

from pathlib import Path

import django_stubs_ext

from webapp.settings.accounts import GITHUB_ORIGINS
from webapp.settings.site import HOME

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
    "webapp.api.middleware.PublicReadsMiddleware",
    "webapp.api.middleware.RepliesMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "webapp.api.inputs.InputsMiddleware",
    "django.middleware.common.CommonMiddleware",
    "webapp.api.resent_forms.ResentFormsMiddleware",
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

# The wheel carries templates/ and static/ inside this package; a checkout has them beside it.
_PACKAGE = Path(__file__).resolve().parent.parent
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
