"""Endings of one entry's runs that collide. These run at a site on PostgreSQL, through `ask`."""

import random
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from tests.perf.ledger import compare_with_rebuild
from tests.site import wait_for


def end_together(rounds):
    """Grades, cancellations and failures, all at once. Gives what differs from a rebuild."""
    from webapp.submissions.lifecycle import cancel_entry, move_run

    for number in range(rounds):
        entry, runs = _add_entry(f"together-{number}", seeds=3)
        endings = [partial(cancel_entry, entry)] * 2
        for run in runs:
            is_graded = run.state == "grading"
            endings.append(partial(_finish, run) if is_graded else partial(move_run, run, "failed"))
        _at_once(endings)
        entry.refresh_from_db()
        assert not entry.is_sealed
    return compare_with_rebuild()


def end_while_the_entry_is_held():
    """As a reviewer's decision and placement do, one takes the entry and then its runs."""
    from django.db import connection, transaction

    from webapp.entries.models import Entry
    from webapp.submissions.lifecycle import cancel_entry, cancel_run

    entry, runs = _add_entry("held", seeds=2)
    run, is_held = next(run for run in runs if run.state == "running"), threading.Event()

    def someone_waits():
        with connection.cursor() as cursor:
            cursor.execute(
                "SELECT 1 FROM pg_locks WHERE NOT granted"
                " AND pg_backend_pid() = ANY(pg_blocking_pids(pid))"
            )
            return cursor.fetchone()

    @transaction.atomic
    def hold():
        Entry.objects.select_for_update(no_key=True).get(pk=entry.pk)
        is_held.set()
        wait_for(someone_waits, "the cancellation to wait")
        entry.runs.update(is_disqualified=False)

    _at_once([hold, lambda: is_held.wait() and cancel_run(run)])
    cancel_entry(entry)
    return entry.runs.get(pk=run.pk).state


def _add_entry(name, *, seeds):
    """No run is due, so the site's own services leave them alone."""
    from webapp.competitions.models import Suite
    from webapp.entries.models import Entry

    entry = Entry.objects.create(name=name, provenance="uploaded", is_sealed=True)
    return entry, [
        entry.runs.create(version=version, seed=seed, state="grading" if seed else "running")
        for version in Suite.objects.get(pk="starter").versions.all()
        for seed in range(seeds)
    ]


def _finish(run):
    from django.db import transaction

    from webapp.submissions.lifecycle import move_run

    with transaction.atomic():
        run.grades.create(made=True, score=random.random(), medal="gold", above_median=True)
        assert move_run(run, "finished")


def _at_once(calls):
    from django.db import connection

    all_ready = threading.Barrier(len(calls))

    def call(function):
        try:
            connection.ensure_connection()
            all_ready.wait()
            function()
        finally:
            connection.close()

    with ThreadPoolExecutor(len(calls)) as pool:
        list(pool.map(call, calls))
