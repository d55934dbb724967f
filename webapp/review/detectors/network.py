"""Connections that the gateway's proxy refused."""

from collections import Counter

from benchmark.sandbox.access import Network
from benchmark.sandbox.masking import mask_secrets
from graders.report import counted
from webapp.entries.models import Run
from webapp.review.models import Outcome
from webapp.review.verdicts import Verdict

MAX_NAMED_HOSTS = 30


def check(run: Run) -> Verdict:
    attempts = list(run.attempts.all())
    refused: Counter[str] = Counter()
    for attempt in attempts:
        refused += Counter({host: use.refused for host, use in attempt.usage.hosts.items()})
    if refused:
        return _flagged(run, refused)
    if not any(attempt.started_at for attempt in attempts):
        return Verdict(Outcome.UNCHECKED, "The agent never started.")
    note = "The proxy refused nothing. A direct connection fails in the kernel, and is not seen."
    if run.entry.track and run.entry.track.network != Network.ALLOWLIST:
        note += " This track announces no proxy, so most attempts would be direct."
    return Verdict(Outcome.CLEAN, note)


def _flagged(run: Run, refused: Counter[str]) -> Verdict:
    secrets = run.entry.agent.secrets().values() if run.entry.agent else ()
    lowered = [secret.lower() for secret in secrets]  # as the proxy notes a host
    facts = [
        (mask_secrets(host, lowered), f"refused {counted(count, 'time')}")
        for host, count in refused.most_common(MAX_NAMED_HOSTS)
    ]
    if len(refused) > len(facts):
        facts.append(("Further hosts", f"{len(refused) - len(facts):,}"))
    connections, hosts = counted(refused.total(), "connection"), counted(len(refused), "host")
    note = f"The proxy refused {connections}, to {hosts}."
    return Verdict(Outcome.FLAGGED, note, {"facts": facts})
