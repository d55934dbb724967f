"""A backup's first member, which says what made it."""

import json
from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Self

from graders.units import MIB
from webapp.core.schema import Migration, known_migrations
from webapp.operations.backups.errors import BackupError, Damaged

FORMAT = 1
NAME = "medalboard-backup.json"
MAX_BYTES = 4 * MIB
TOO_NEW = "A later release of Medalboard made this {}. Install that one, or a newer."


@dataclass(frozen=True)
class Header:
    made_at: datetime
    migrations: frozenset[Migration]
    home: str
    secret_key: str
    encryption_key: str

    def to_bytes(self) -> bytes:
        plain = {"made_at": self.made_at.isoformat(), "migrations": sorted(self.migrations)}
        return json.dumps({"format": FORMAT, **asdict(self), **plain}, indent=1).encode()

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        try:
            values = json.loads(content)
            if values["format"] > FORMAT:
                raise BackupError(TOO_NEW.format("backup"))
            made_at = datetime.fromisoformat(values["made_at"])
            migrations = frozenset((app, name) for app, name in values["migrations"])
            texts = [values[name] for name in ("home", "secret_key", "encryption_key")]
            if not (made_at.tzinfo and all(str.encode(text) for text in texts)):
                raise ValueError
        except (KeyError, RecursionError, TypeError, ValueError):
            raise Damaged(f"{NAME} cannot be read") from None
        if migrations - known_migrations():
            raise BackupError(TOO_NEW.format("backup"))
        return cls(made_at, migrations, *texts)
