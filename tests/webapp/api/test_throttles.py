from datetime import UTC, datetime, timedelta

import psutil
import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from tests.webapp.api.callers import entrant
from webapp.api import throttles

START = datetime(2030, 1, 1, 0, 0, 45, tzinfo=UTC)
THIRD_REFUSED = [200, 200, 429]


@pytest.fixture(autouse=True)
def _two_a_minute(settings, monkeypatch):
    settings.API_VISITOR_RATE = settings.API_USER_RATE = 2
    monkeypatch.setattr(timezone, "now", lambda: START)
    throttles.get_counter.cache_clear()


def statuses(client, times=3, path="tracks/", **sent):
    return [client.get(f"/api/v1/{path}", **sent).status_code for _ in range(times)]


def test_a_visitor_is_told_how_long_to_wait(client, monkeypatch):
    assert statuses(client) == THIRD_REFUSED
    refused = client.get("/api/v1/suites/")
    assert (refused.json()["code"], refused["Retry-After"]) == ("throttled", "15")
    assert client.get("/scoring/").status_code == 200
    monkeypatch.setattr(timezone, "now", lambda: START + timedelta(seconds=15))
    assert statuses(client) == THIRD_REFUSED


def test_a_visitor_is_the_address_that_our_proxy_saw(client, settings):
    settings.PROXIES = 1
    assert statuses(client, HTTP_X_FORWARDED_FOR="2001:db8::1") == THIRD_REFUSED
    assert statuses(client, 1, HTTP_X_FORWARDED_FOR="192.0.2.9, 2001:db8::2") == [429]
    assert statuses(client, 1, HTTP_X_FORWARDED_FOR="2001:db8:1::1") == [200]


def test_each_account_has_its_own_count_wherever_it_is(client):
    first, second = entrant("first"), entrant("second")
    assert statuses(first) == statuses(second) == statuses(client) == THIRD_REFUSED
    assert statuses(first, 1, REMOTE_ADDR="192.0.2.1") == [429]


def test_operators_and_users_without_quotas_are_exempt(owner, operator):
    assert statuses(owner) == statuses(operator) == [200] * 3


def test_refused_requests_count_and_do_not_shut_out_a_good_token(client):
    assert statuses(client, HTTP_AUTHORIZATION="Bearer wrong") == [401, 401, 429]
    assert statuses(entrant(), path="flags/") == [403, 403, 429]


def test_counting_costs_no_query(client, settings):
    def queries():
        with CaptureQueriesContext(connection) as made:
            assert statuses(client, 1) == [200]
        return len(made)

    counted = queries()
    settings.API_VISITOR_RATE = 0
    assert queries() == counted


def test_with_redis_processes_share_counts_that_expire(client, redis, settings):
    settings.REDIS_URL = redis.url()
    assert statuses(client, 2) == [200, 200]
    throttles.get_counter.cache_clear()  # as another process would start
    assert statuses(client, 1) == [429]
    with redis.client() as server:
        assert [0 < server.ttl(key) <= 120 for key in server.scan_iter()] == [True]


def test_a_redis_that_hangs_is_asked_once_and_stops_no_one(
    client, redis, settings, monkeypatch, caplog
):
    settings.REDIS_URL = redis.url()
    monkeypatch.setattr(throttles, "BACKOFF_SECONDS", 3600)
    psutil.Process(redis.process.pid).suspend()
    assert statuses(client) == [200] * 3
    assert caplog.text.count("not throttled") == 1


def test_counting_resumes_when_redis_is_back(client, redis, settings, monkeypatch):
    settings.REDIS_URL = redis.url()
    monkeypatch.setattr(throttles, "BACKOFF_SECONDS", 0)
    assert statuses(client) == THIRD_REFUSED
    redis.kill()
    assert statuses(client) == [200] * 3
    redis.start()
    assert statuses(client) == THIRD_REFUSED
