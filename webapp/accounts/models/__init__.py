from webapp.accounts.models.letter import Letter
from webapp.accounts.models.team import Invitation, Membership, Team
from webapp.accounts.models.user import ApiToken, Application, Role, User

__all__ = ["ApiToken", "Application", "Invitation", "Letter", "Membership", "Role", "Team", "User"]
