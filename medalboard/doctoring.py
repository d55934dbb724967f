"""Examining a host without making a site on it, and saying what was found."""

import json
import os
from collections import Counter
from contextlib import redirect_stderr, suppress
from io import StringIO
from pathlib import Path
from tempfile import TemporaryDirectory

from medalboard.env_files import use_worker_file
from medalboard.errors import Refused
from medalboard.site import read_settings, start_django
from webapp.home import home_path
from webapp.operations.diagnosis.examining import Report, examine
from webapp.operations.diagnosis.findings import Level, fault

# What reading the settings makes in a home that lacks it, unless this variable is set.
MADE_BY_SETTINGS = {
    **dict.fromkeys(("files", "raw", "tmp", "static", "site-key"), ""),
    "secret-key": "MEDALBOARD_SECRET_KEY",
    "encryption-key": "MEDALBOARD_ENCRYPTION_KEY",
}


def report(*, env_file: Path | None, as_json: bool) -> bool:
    """True unless it found a fault."""
    rows = []
    for check, findings in _findings(env_file):
        for each in findings:
            message, remedy = _printable(each.message), _printable(each.remedy)
            rows.append({"check": check, "level": each.level, "message": message, "remedy": remedy})
            if not as_json:
                print(f"{each.level:8} {check:15} {message}", flush=True)
                print(f"{'':25}{remedy}\n" if remedy else "", end="")
    counts = Counter(row["level"] for row in rows)
    if as_json:
        print(json.dumps({"ok": not counts[Level.FAULT], "findings": rows}, indent=2))
    else:
        print(f"\nFaults: {counts[Level.FAULT]}. Warnings: {counts[Level.WARNING]}.")
    return not counts[Level.FAULT]


def _findings(env_file: Path | None) -> Report:
    problem = None
    try:
        if env_file:
            use_worker_file(env_file)
    except Refused as refusal:
        problem = refusal
    home = home_path()
    with TemporaryDirectory(prefix="medalboard-", ignore_cleanup_errors=True) as spare:
        if not _is_whole(home):
            os.environ["MEDALBOARD_HOME"] = str(_stand_in_for(home, Path(spare)))
        problem = problem or _start()
        if problem:
            yield "settings", [fault(str(problem), "Mend it: the site's checks depend on it.")]
        yield from examine(
            home=home,
            scratch=home / "tmp" if os.access(home / "tmp", os.W_OK) else Path(spare),
            runtime=os.environ.get("MEDALBOARD_RUNTIME", ""),  # the settings may have failed
            has_settings=not problem,
        )


def _start() -> Refused | None:
    try:
        with redirect_stderr(StringIO()):  # its warnings are among the findings
            read_settings()
    except Refused as refusal:
        return refusal
    start_django()
    return None


def _is_whole(home: Path) -> bool:
    return all(
        os.access(home / name, os.F_OK) or os.environ.get(variable)
        for name, variable in MADE_BY_SETTINGS.items()
    )


def _stand_in_for(home: Path, folder: Path) -> Path:
    """It links to what the home has, and takes whatever would be made there."""
    with suppress(OSError):  # the check of the home says why
        for path in home.iterdir():
            (folder / path.name).symlink_to(path)
    return folder


def _printable(text: str) -> str:
    """Other hosts and servers wrote parts of it."""
    return "".join(each if each.isprintable() else " " for each in text)
