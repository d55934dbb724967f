"""Automatic checks of a prepared competition. docs/checks.md gives each one's method.

The checks are in checks/, and the modules beside it are what they share. Importing this package is
cheap: polars, NumPy and scikit-learn load when a check needs them.
"""

from benchmark.vetting.checks import CHECK_TITLES
from benchmark.vetting.obfuscation import giveaways
from benchmark.vetting.runner import run_checks
from benchmark.vetting.types import CheckReport, Finding, Subject, Verdict

__all__ = [
    "CHECK_TITLES",
    "CheckReport",
    "Finding",
    "Subject",
    "Verdict",
    "giveaways",
    "run_checks",
]
