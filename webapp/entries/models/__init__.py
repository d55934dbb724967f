from webapp.entries.models.agent import Agent, AgentState
from webapp.entries.models.archive import Archive, ArchiveState
from webapp.entries.models.entry import DISCLOSURES, SHARING, Entry, Provenance
from webapp.entries.models.image_upload import ImageChunk, ImageUpload
from webapp.entries.models.pruning import Artefact, Pruning
from webapp.entries.models.run import FINAL_STATES, Grade, Reason, Run, RunState
from webapp.entries.models.snapshot import Snapshot
from webapp.entries.models.track import Track

__all__ = [
    "DISCLOSURES",
    "FINAL_STATES",
    "SHARING",
    "Agent",
    "AgentState",
    "Archive",
    "ArchiveState",
    "Artefact",
    "Entry",
    "Grade",
    "ImageChunk",
    "ImageUpload",
    "Provenance",
    "Pruning",
    "Reason",
    "Run",
    "RunState",
    "Snapshot",
    "Track",
]
