"""A draft, as the automatic checks take it."""

from benchmark import vetting
from benchmark.vetting.other_versions import Split
from graders.process import WorkFailed
from webapp.competitions.selectors import listed_versions
from webapp.vetting.models import Draft, DraftData


def subject_of(draft: Draft) -> vetting.Subject:
    data, grader, thresholds = draft.data, draft.grader, draft.thresholds
    if not (data and grader and thresholds):
        raise WorkFailed("Its data is no longer installed.")
    return vetting.Subject(
        prepared=data.folder,
        grader=grader,
        answers=data.answers,
        sample_submission=data.sample_submission,
        train=data.train,
        test=data.test,
        leaderboard=draft.field_scores,
        teams=draft.field_size,
        thresholds=thresholds,
    )


def other_splits(draft: Draft) -> list[Split]:
    """Those of the competition's versions that have other data than the draft."""
    ours, splits = draft.data, []
    for version in listed_versions().filter(competition_id=draft.competition_id):
        theirs = DraftData.of(version)
        if ours and theirs and theirs.folder == ours.folder:
            continue
        paths = (theirs.train, theirs.test) if theirs else (None, None)
        train, test = (theirs.folder / at if theirs and at else None for at in paths)
        splits.append(Split(f"version {version.number}", train, test, not version.is_retired))
    return splits
