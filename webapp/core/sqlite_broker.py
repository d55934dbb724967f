"""Celery's transport to the SQLite broker. SQLAlchemy is slow to import, so it waits for this."""

from kombu.transport import sqlalchemy


class Transport(sqlalchemy.Transport):
    # As a transport option this would be passed on to SQLAlchemy, which refuses it.
    polling_interval = 0.2
