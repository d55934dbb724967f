"""Automatic checks of a prepared competition. docs/checks.md gives each one's method.

Importing this package is cheap: polars, NumPy and scikit-learn load when a check needs them.
"""

from benchmark.vetting.findings import CheckReport, Finding, Verdict
from benchmark.vetting.obfuscation import giveaways
from benchmark.vetting.running import CHECK_TITLES, run_checks
from benchmark.vetting.subject import Subject

__all__ = [
    "CHECK_TITLES",
    "CheckReport",
    "Finding",
    "Subject",
    "Verdict",
    "giveaways",
    "run_checks",
]
