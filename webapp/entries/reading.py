"""Which of an entry's records someone may read."""

from dataclasses import dataclass
from enum import StrEnum

from django.contrib.auth.models import AnonymousUser
from django.core.exceptions import PermissionDenied

from benchmark.sandbox.masking import mask_secrets
from webapp.accounts.models import User
from webapp.core.encryption import Undecryptable
from webapp.entries.models import Entry


class Record(StrEnum):
    CODE = "code"
    LOGS = "logs"
    TRANSCRIPTS = "transcripts"
    SUBMISSION = "submission"  # never public, or anyone could enter it as their own


@dataclass(frozen=True)
class Reader:
    entry: Entry
    user: User | AnonymousUser

    @property
    def records(self) -> set[Record]:
        entry = self.entry
        if entry.is_open_to(self.user):
            # An upload of the submission would tell its score.
            return set(Record) - ({Record.SUBMISSION} if entry.is_sealed else set())
        shared = {
            Record.CODE: entry.shares_code,
            Record.LOGS: entry.shares_logs,
            Record.TRANSCRIPTS: entry.shares_transcripts,
        }
        return {record for record, is_shared in shared.items() if is_shared and entry.is_listed}

    def may_read(self, *any_of: Record) -> bool:
        return not self.records.isdisjoint(any_of)

    def readable(self, sizes: dict[str, int]) -> dict[str, int]:
        """Of a run's kept files, by name. One with a secret in its name is left out."""
        records, secrets = self.records, self.secrets_to_mask()
        return {
            name: size
            for name, size in sizes.items()
            if (Record.CODE if name.startswith("code/") else Record.LOGS) in records
            and mask_secrets(name, secrets) == name
        }

    def secrets_to_mask(self) -> list[str]:
        """An agent may write its secrets anywhere. Only the user who gave them sees them there."""
        agent = self.entry.agent
        if agent is None or agent.owner_id == self.user.pk:
            return []
        try:
            return list(agent.secrets().values())
        except Undecryptable:
            raise PermissionDenied("Its agent's secrets cannot be masked just now.") from None
