from webapp.quotas.models.allowance import Allowance
from webapp.quotas.models.format_check import FormatCheck, FormatCheckState
from webapp.quotas.models.grant import Grant

__all__ = ["Allowance", "FormatCheck", "FormatCheckState", "Grant"]
