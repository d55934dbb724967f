from webapp.vetting.models.candidate import Candidate, CandidateState, Proposal
from webapp.vetting.models.draft import Approval, Draft, DraftData, DraftState, Override
from webapp.vetting.models.job import Job, JobKind, JobState
from webapp.vetting.models.regrade import Regrade, RegradedResult, RegradeState
from webapp.vetting.models.suite_build import SuiteBuild

__all__ = [
    "Approval",
    "Candidate",
    "CandidateState",
    "Draft",
    "DraftData",
    "DraftState",
    "Job",
    "JobKind",
    "JobState",
    "Override",
    "Proposal",
    "Regrade",
    "RegradeState",
    "RegradedResult",
    "SuiteBuild",
]
