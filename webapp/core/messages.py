"""Where a task's messages go, and how many are waiting there."""

from typing import Any

from kombu.exceptions import ChannelError

from webapp.celery import app


def queue_for(task_name: str) -> str:
    return str(app.amqp.router.route({}, task_name)["queue"].name)


def depth(queue: str) -> int:
    """The messages that no worker has fetched. Raises if the broker is down."""
    pool: Any = app.pool  # its stubs say that it gives producers
    with pool.acquire(block=True) as connection:
        try:
            return int(connection.default_channel.queue_declare(queue, passive=True).message_count)
        except ChannelError:  # Redis forgets an empty queue
            return 0
