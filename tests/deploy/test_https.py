import pytest
from django.test import Client

HOST = "board.example.org"

pytestmark = pytest.mark.django_db


@pytest.fixture
def visitor(settings, settings_with):
    def visitor(**variables):
        for name, value in settings_with(HOSTS=HOST, **variables).items():
            if name.startswith(("SECURE_", "CSRF_", "ALLOWED_HOSTS", "SITE_URL")):
                setattr(settings, name, value)
        return Client()

    return visitor


def test_plain_http_is_redirected_except_for_health_checks(visitor):
    client = visitor(HTTPS_ONLY="on")
    assert client.get("/queue/", headers={"Host": HOST})["Location"] == f"https://{HOST}/queue/"
    assert client.get("/healthz", headers={"Host": "127.0.0.1:8000"}).status_code == 200

    page = client.get("/queue/", headers={"Host": HOST, "X-Forwarded-Proto": "https"})
    assert (page.status_code, page["Strict-Transport-Security"]) == (200, "max-age=31536000")


@pytest.mark.parametrize("host", [HOST, "127.0.0.1:8000"])
def test_naming_a_host_alone_redirects_no_one(visitor, host):
    page = visitor().get("/queue/", headers={"Host": host})
    assert (page.status_code, "Strict-Transport-Security" in page) == (200, False)
