"""The model's review of a script. AIDE trusts its form, so it is checked first."""

import json
import math
from typing import Any

UNREADABLE = {
    "is_bug": True,
    "summary": "The script's output could not be reviewed. Print the validation metric clearly.",
    "metric": None,
    "lower_is_better": False,
}


def read_review(reply: str) -> dict[str, Any] | None:
    """Parse a tool call's arguments, or JSON in the text of a model that calls no tools."""
    try:
        review = json.loads(reply[reply.index("{") : reply.rindex("}") + 1])
    except ValueError:
        return None
    metric = _number(review.get("metric"))
    is_bug, lower_is_better = review.get("is_bug"), review.get("lower_is_better")
    if not isinstance(is_bug, bool) or not (is_bug or isinstance(lower_is_better, bool)):
        return None
    return {
        "is_bug": is_bug,
        "summary": str(review.get("summary") or ""),
        "metric": metric,
        "lower_is_better": bool(lower_is_better),
    }


def _number(value: Any) -> float | None:
    try:
        return float(value) if math.isfinite(float(value)) else None
    except (TypeError, ValueError, OverflowError):
        return None
