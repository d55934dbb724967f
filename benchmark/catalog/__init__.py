"""MLE-bench's 82 competitions and the suites made of them."""

from benchmark.catalog.competitions import KNOWN_ISSUES, CatalogCompetition, competitions
from benchmark.catalog.suites import CatalogSuite, suites

__all__ = ["KNOWN_ISSUES", "CatalogCompetition", "CatalogSuite", "competitions", "suites"]
