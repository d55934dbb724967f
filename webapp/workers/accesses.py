"""What each of this worker's sandboxes may reach through the gateway."""

import time
from functools import partial

from django.conf import settings

from benchmark.sandbox.access import Access
from benchmark.sandbox.workspace import workspace_names
from webapp.core.chores import survive
from webapp.entries.models import Entry
from webapp.providers.services import access_of
from webapp.workers.models import LIVE_STATES, Attempt
from webapp.workers.names import attempt_in

REFRESH_SECONDS = 2
# A host that is cut off for longer may have lost its runs, and must stop spending on them.
TRUSTED_SECONDS = 600


class Accesses:
    """Read ahead of the calls, so that none waits for the database or fails with it."""

    def __init__(self) -> None:
        self._known: dict[str, tuple[float, Access]] = {}

    def of(self, name: str) -> Access:
        known = self._known.get(name)
        if known and time.monotonic() - known[0] < TRUSTED_SECONDS:
            return known[1]
        return access_of_sandbox(name)

    def refresh(self) -> None:
        names = workspace_names(settings.SANDBOX_ROOT)
        self._known = {name: known for name, known in self._known.items() if name in names}
        for name in names:  # one by one: a key that cannot be decrypted must not hold up the rest
            survive(partial(self._read, name))

    def _read(self, name: str) -> None:
        self._known[name] = (time.monotonic(), access_of_sandbox(name))


def access_of_sandbox(name: str) -> Access:
    """A smoke run, and an attempt that was given up, reach nothing but the validator."""
    numbers = attempt_in(name)
    if numbers is None:
        return Access()
    live = Attempt.objects.filter(state__in=LIVE_STATES, **numbers).values("run__entry")
    entry = Entry.objects.filter(pk__in=live).select_related("track", "agent").first()
    return access_of(entry) if entry else Access()
