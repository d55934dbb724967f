from webapp.accounts.models.team import Membership, Team
from webapp.accounts.models.user import ApiToken, User

__all__ = ["ApiToken", "Membership", "Team", "User"]
