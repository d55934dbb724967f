"""Read a submission, align it with the answers and compute a metric.

Importing this package is cheap: polars and NumPy load when a file is first evaluated.
"""

from graders.catalog import get_grader, has_grader, known_graders
from graders.declaration import Grader
from graders.errors import GradingFault, InvalidDeclaration, UnknownGrader
from graders.evaluation import Evaluation, evaluate, validate

__all__ = [
    "Evaluation",
    "Grader",
    "GradingFault",
    "InvalidDeclaration",
    "UnknownGrader",
    "evaluate",
    "get_grader",
    "has_grader",
    "known_graders",
    "validate",
]
