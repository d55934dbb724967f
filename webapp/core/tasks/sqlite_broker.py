"""Celery's transport to the SQLite broker. It is apart because SQLAlchemy is slow to import."""

from kombu.transport import sqlalchemy


class Transport(sqlalchemy.Transport):
    # As a transport option this would be passed on to SQLAlchemy, which refuses it.
    polling_interval = 0.2
