"""Flags refused connections, direct ones that had no route, and replies that cited the web."""

from collections import Counter

from benchmark.sandbox.masking import mask_secrets
from graders.report import plural
from webapp.entries.models import Run
from webapp.review.detectors.base import Verdict
from webapp.review.models import Outcome

MAX_NAMED_HOSTS = 30


def check(run: Run) -> Verdict:
    usages = [attempt.usage for attempt in run.attempts.exclude(started_at=None)]
    refused: Counter[str] = Counter()
    for usage in usages:
        refused += Counter({host: use.refused for host, use in usage.hosts.items()})
    direct = sum(usage.unrouted or 0 for usage in usages)
    web_replies = sum(usage.web_replies for usage in usages)
    if refused or direct or web_replies:
        return _flagged_verdict(run, refused, direct, web_replies)
    if not usages:
        return Verdict(Outcome.UNCHECKED, "The agent never started.")
    if any(usage.unrouted is None for usage in usages):
        note = "The proxy refused nothing, but its sandbox did not count direct connections."
        return Verdict(Outcome.UNCHECKED, note)
    return Verdict(Outcome.CLEAN, "The proxy refused nothing, and no direct connection was tried.")


def _flagged_verdict(run: Run, refused: Counter[str], direct: int, web_replies: int) -> Verdict:
    secrets = run.entry.agent.hidden_values() if run.entry.agent else ()
    lowered = [secret.lower() for secret in secrets]  # the proxy records hosts in lower case
    facts = [
        (mask_secrets(host, lowered), f"refused {plural(count, 'time')}")
        for host, count in refused.most_common(MAX_NAMED_HOSTS)
    ]
    if len(refused) > len(facts):
        facts.append(("Further hosts", f"{len(refused) - len(facts):,}"))
    connections, hosts = plural(refused.total(), "connection"), plural(len(refused), "host")
    notes = [f"The proxy refused {connections}, to {hosts}."] * bool(refused)
    if direct:
        notes.append(f"It tried {plural(direct, 'time')} to connect or look up a name directly.")
        facts.append(("Direct attempts", f"{direct:,}; the kernel does not say where to"))
    if web_replies:
        calls = plural(web_replies, "model call")
        notes.append(f"A provider searched the web, or used the owner's own server, in {calls}.")
        facts.append(
            ("Replies that cited the web", f"{web_replies:,}, withheld; see the transcript")
        )
    return Verdict(Outcome.FLAGGED, " ".join(notes), {"facts": facts})
