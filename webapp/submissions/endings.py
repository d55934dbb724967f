"""What follows when runs of an entry end: its seal, its standings, the detectors and an email."""

from django.db.models import Count
from django.template.defaultfilters import pluralize

from webapp.accounts.mail import notify, people_of
from webapp.boards.standings import refresh_standings
from webapp.entries.models import FINAL_STATES, Entry, RunState
from webapp.review.inspecting import request_inspections


def note_ending(entry_id: int) -> None:
    """Call it in the transaction that ends them."""
    # Locked, so that of two last runs that end together, exactly one finds itself the last.
    entry = Entry.objects.select_for_update(no_key=True).get(pk=entry_id)
    is_over = not entry.runs.exclude(state__in=FINAL_STATES).exists()
    if is_over and entry.is_sealed:
        entry.is_sealed = False
        entry.save(update_fields=["is_sealed"])
    refresh_standings(entry_id)
    if not entry.is_sealed:  # a flag could give a score away
        request_inspections(entry_id)
    if is_over and not entry.takes_uploads:  # that kind is never finished
        _announce(entry)


def _announce(entry: Entry) -> None:
    if entry.party is None:
        return
    counts = dict(entry.runs.originals().values_list("state").annotate(Count("pk")).order_by())
    total = sum(counts.values())
    lines = [f"Its {total:,} run{pluralize(total, ' has,s have')} ended, and the scores are in."]
    if cancelled := counts.get(RunState.CANCELLED):
        lines.append(f"Cancelled, and so without a medal: {cancelled:,}.")
    if failed := counts.get(RunState.FAILED):
        lines.append(
            f"Failed through our fault: {failed:,}. "
            "The entry has no rank until an operator retries them."
        )
    if entry.is_private:
        lines.append("It is private until you publish it.")
    subject = f"{entry.name} has finished"
    notify(people_of(entry.party), subject, "\n".join(lines), path=entry.get_absolute_url())
