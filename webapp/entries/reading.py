"""Which of an entry's records someone may read."""

from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import IO

from django.contrib.auth.models import AnonymousUser
from django.core.exceptions import PermissionDenied

from benchmark.kept_files import is_packed, is_submission
from benchmark.sandbox.masking import mask_secrets
from graders import Grader
from graders.units import KIB
from webapp.accounts.models import User
from webapp.core.encryption import Undecryptable
from webapp.entries.models import Entry

SNIFFED_BYTES = 16 * KIB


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

    def why_withheld(self, file: IO[bytes], grader: Grader) -> str | None:
        """Of a kept file that may hold what this reader must not see. It is read from its start."""
        start = file.read(SNIFFED_BYTES)
        hides_submission = Record.SUBMISSION not in self.records
        if is_packed(start) and (hides_submission or self._secrets):
            return "This file is compressed, so it cannot be searched for secrets and predictions."
        if hides_submission and is_submission(start, grader):
            return "This file holds predictions, which are as private as the submission."
        return None

    @cached_property
    def _secrets(self) -> list[str]:
        return self.secrets_to_mask()

    def secrets_to_mask(self) -> list[str]:
        """An agent may write its secrets anywhere. Only the user who gave them sees them there."""
        agent = self.entry.agent
        if agent is None or agent.owner_id == self.user.pk:
            return []
        try:
            return agent.hidden_values()
        except Undecryptable:
            raise PermissionDenied("Its agent's secrets cannot be masked just now.") from None
