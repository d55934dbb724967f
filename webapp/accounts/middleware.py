from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.http.request import split_domain_port
from django.utils.deprecation import MiddlewareMixin


class SecureCookiesMiddleware(MiddlewareMixin):
    """Marks cookies secure over HTTPS only. Django's settings would shut out http://127.0.0.1."""

    def process_response(self, request: HttpRequest, response: HttpResponse) -> HttpResponse:
        if response.cookies and came_over_https(request):
            for cookie in response.cookies.values():
                cookie["secure"] = True
        return response


def came_over_https(request: HttpRequest) -> bool:
    host, _ = split_domain_port(request.headers.get("Host", ""))
    is_proxied = host not in settings.LOCAL_HOSTS or "X-Forwarded-For" in request.headers
    return request.is_secure() or (is_proxied and settings.SITE_URL.startswith("https:"))
