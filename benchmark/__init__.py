"""The benchmark as a library: catalog, medals, statistics, data and the sandbox."""

from benchmark.grading import GradeResult, grade

__all__ = ["GradeResult", "grade"]
