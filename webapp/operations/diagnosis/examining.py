"""Which checks apply to this host. They run side by side, so a hanging service delays none."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from benchmark.sandbox.engine import PING_SECONDS
from webapp.operations.diagnosis import host, sandboxing
from webapp.operations.diagnosis.findings import Finding, Level, begin, skipped

Pending = Callable[[], list[Finding]]
Report = Iterator[tuple[str, list[Finding]]]

SLOW_SECONDS = 60
SEE_ABOVE = "Mend what is named, and run this again."


def examine(*, home: Path, scratch: Path, runtime: str, has_settings: bool) -> Report:
    """Without settings, it looks only at what needs none."""
    of_home = begin(
        partial(host.check_home, home), "Let this user write there, or set MEDALBOARD_HOME."
    )
    is_needed = not (has_settings and _leaves_agents_to_others())
    of_engine = begin(
        partial(sandboxing.check_engine, runtime=runtime, is_needed=is_needed),
        sandboxing.START_ENGINE,
        seconds=2 * PING_SECONDS,
    )
    if has_settings:
        yield "settings", list(host.check_settings())
    yield "home", of_home()
    if has_settings:
        yield from _of_site()
    yield "engine", of_engine()

    where = {"runtime": runtime, "scratch": scratch}
    sandbox = [skipped("It needs a working engine.")]
    if _passed(of_engine()):
        sandbox = _slowly(partial(sandboxing.check_sandbox, **where))  # type: ignore[arg-type]
    yield "sandbox", sandbox
    yield "gpus", _slowly(partial(sandboxing.check_gpus, can_start=_passed(sandbox), **where))  # type: ignore[arg-type]


def _of_site() -> Report:
    from webapp.core import schema
    from webapp.operations.diagnosis import services, site_state

    if not services.has_database():
        yield "database", [skipped("There is no site here, which `medalboard try` does not need.")]
        return
    schema.known_migrations()  # slow, and no fault of the database's
    database = begin(services.check_database, "Start it, or mend MEDALBOARD_DATABASE_URL.")
    reached = {
        "broker": begin(
            services.check_broker,
            "Start Redis, or mend MEDALBOARD_REDIS_URL. Without one, stop the site and remove "
            "broker.sqlite3: nothing is lost.",
        ),
        "storage": begin(
            services.check_storage,
            "See that the bucket exists and the MEDALBOARD_S3_ variables are right. Without one, "
            "let this user write to files/ in the home.",
        ),
    }
    yield "database", database()
    from_rows = {
        "clock": services.check_clock,
        "encryption key": services.check_key,
        "data": site_state.check_data,
        "workers": site_state.check_workers,
        "work": site_state.check_work,
    }
    for name, check in from_rows.items():
        if _passed(database()):
            reached[name] = begin(check, SEE_ABOVE, seconds=SLOW_SECONDS)
        else:
            reached[name] = lambda: [skipped("It needs the database.")]
    for name, findings in reached.items():
        yield name, findings()


def _leaves_agents_to_others() -> bool:
    """The home of a site on many machines, which `setup` has given static files."""
    from django.conf import settings

    return bool(settings.REDIS_URL and any(Path(settings.STATIC_ROOT).glob("*")))


def _slowly(check: Callable[[], Iterator[Finding]]) -> list[Finding]:
    return begin(check, SEE_ABOVE, seconds=sandboxing.SANDBOX_SECONDS)()


def _passed(findings: list[Finding]) -> bool:
    return all(each.level in (Level.OK, Level.WARNING) for each in findings)
