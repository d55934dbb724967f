"""Counts of requests in the current minute. They never touch the database."""

import logging
import threading
import time
from collections import Counter
from functools import cache

logger = logging.getLogger(__name__)

WINDOW_SECONDS = 60
TIMEOUT_SECONDS = 0.25
REST_SECONDS = 5  # so that a Redis which hangs does not slow every request


class MemoryCounts:
    """Each process has its own."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.window = 0
        self.counts: Counter[str] = Counter()

    def add(self, sender: str, window: int) -> int:
        with self.lock:
            if window != self.window:
                self.window, self.counts = window, Counter()
            self.counts[sender] += 1
            return self.counts[sender]


class RedisCounts:
    """Shared by all processes. While Redis is down, every count is 0."""

    def __init__(self, url: str) -> None:
        from redis import Redis
        from redis.backoff import NoBackoff
        from redis.retry import Retry

        self.redis = Redis.from_url(
            url,
            socket_connect_timeout=TIMEOUT_SECONDS,
            socket_timeout=TIMEOUT_SECONDS,
            retry=Retry(NoBackoff(), 0),
        )
        self.resting_until = 0.0

    def add(self, sender: str, window: int) -> int:
        from redis import RedisError

        if time.monotonic() < self.resting_until:
            return 0
        key = f"medalboard:requests:{window}:{sender}"
        both = self.redis.pipeline()
        both.incr(key)
        both.expire(key, 2 * WINDOW_SECONDS)
        try:
            count, _ = both.execute()
        except RedisError as error:
            self.resting_until = time.monotonic() + REST_SECONDS
            logger.warning("The API is not throttled while Redis fails: %s", error)
            return 0
        return int(count)


@cache
def counts_in(redis_url: str) -> MemoryCounts | RedisCounts:
    return RedisCounts(redis_url) if redis_url else MemoryCounts()
