"""A site that is reached only through a proxy that speaks HTTPS."""

from webapp.settings import env
from webapp.settings.accounts import SITE_URL
from webapp.settings.site import DEBUG, LOCAL_HOSTS, PUBLIC_HOSTS

# Off, SecureCookiesMiddleware decides for each request, and http://127.0.0.1 works too.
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
