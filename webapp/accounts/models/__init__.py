from webapp.accounts.models.audit import Action, AuditEvent
from webapp.accounts.models.letter import OutgoingEmail
from webapp.accounts.models.team import Invitation, Membership, Team
from webapp.accounts.models.user import ApiToken, Application, Role, User

__all__ = [
    "Action",
    "ApiToken",
    "Application",
    "AuditEvent",
    "Invitation",
    "Membership",
    "OutgoingEmail",
    "Role",
    "Team",
    "User",
]
