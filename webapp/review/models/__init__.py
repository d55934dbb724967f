from webapp.review.models.decision import Action, Decision
from webapp.review.models.flag import Flag, FlagState, Kind
from webapp.review.models.inspection import Check, Inspection, JudgeCall, Outcome

__all__ = [
    "Action",
    "Check",
    "Decision",
    "Flag",
    "FlagState",
    "Inspection",
    "JudgeCall",
    "Kind",
    "Outcome",
]
