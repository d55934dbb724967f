from allauth.core import context
from django.conf import settings


def absolute_url(path: str) -> str:
    """A public site's links never come from the Host header, which the sender chooses."""
    if settings.SITE_URL:
        return f"{settings.SITE_URL}{path}"
    if context.request:
        return str(context.request.build_absolute_uri(path))
    return f"http://127.0.0.1:{settings.LOCAL_PORT}{path}"
