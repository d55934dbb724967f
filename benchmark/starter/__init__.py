"""The starter suite: small competitions built on the spot from data that scikit-learn ships."""

from benchmark.starter.build import (
    Baseline,
    BaselineSubmission,
    Starter,
    StarterCompetition,
    build_starter,
)

__all__ = ["Baseline", "BaselineSubmission", "Starter", "StarterCompetition", "build_starter"]
