"""The least that shows whether each of the site's services works. Each raises if it does not."""

import sqlite3
from contextlib import closing
from tempfile import TemporaryFile

from django.conf import settings

from webapp.core.files import bucket, has_bucket

SOCKET_SECONDS = 5
PROBE_FOLDER = "probes"


def touch_broker() -> None:
    if settings.REDIS_URL:
        import redis

        limits = {"socket_timeout": SOCKET_SECONDS, "socket_connect_timeout": SOCKET_SECONDS}
        with redis.Redis.from_url(settings.REDIS_URL, **limits) as client:
            client.set("medalboard-probe", "", ex=10)  # a full or read-only one answers a ping
    elif settings.BROKER_FILE.exists():  # the first message makes it
        with closing(sqlite3.connect(settings.BROKER_FILE, timeout=SOCKET_SECONDS)) as database:
            database.execute("SELECT count(*) FROM sqlite_master")


def touch_storage() -> None:
    """It leaves nothing behind, not even in a bucket that keeps versions."""
    if not has_bucket():
        with TemporaryFile(dir=settings.MEDIA_ROOT, buffering=0) as file:
            file.write(b".")
    else:
        bucket().sizes_under(PROBE_FOLDER)  # `listdir` would make a client for each probe's thread
