"""Installing the data that `prepare --corrected` has made."""

from pathlib import Path

from django.db import transaction

from benchmark import catalog
from benchmark.preparing.corrected import RECORD, CorrectionRecord, listing_digest
from benchmark.public_files import DESCRIPTION_FILE, PUBLIC_FILE_MODE
from benchmark.upstream.errors import UpstreamError
from benchmark.upstream.prepared import file_md5
from webapp.competitions.models import CompetitionVersion, InstalledData


def install_corrected(competition_id: str, folder: Path) -> CompetitionVersion:
    """Open the corrected version on the files in `folder`. It can be repeated.

    The first install fixes the version's data for good. Raises `UpstreamError` for a folder that
    is not fit, and closes the version if it was open on that folder.
    """
    if competition_id not in catalog.corrections():
        raise UpstreamError(f"{competition_id} has no corrected version.")
    folder = folder.resolve()
    versions = CompetitionVersion.objects.filter(competition_id=competition_id, is_corrected=True)
    try:
        record = _checked_record(competition_id, folder)
        version = _install(versions.get(), folder, record)
    except UpstreamError:
        for data in InstalledData.objects.filter(version__competition_id=competition_id):
            if data.prepared_dir.resolve() == folder and _holds_correction(data):
                data.delete()
        raise
    description = folder / "public" / DESCRIPTION_FILE
    if version.description and not description.exists():
        description.write_text(version.description, encoding="utf-8")
        description.chmod(PUBLIC_FILE_MODE)
    return version


def _holds_correction(data: InstalledData) -> bool:
    """An operator's version may be based on the corrected one, and share its folder."""
    corrected = data.version.competition.versions.get(is_corrected=True)
    return corrected.is_defined and data.version.data_digest == corrected.data_digest


def _checked_record(competition_id: str, folder: Path) -> CorrectionRecord:
    advice = f"Run `medalboard prepare {competition_id} --corrected`"
    record = CorrectionRecord.read(folder)
    if record is None or record.competition != competition_id:
        raise UpstreamError(f"{folder} has no {RECORD} for {competition_id}. {advice}.")
    if not record.verified:
        raise UpstreamError(
            f"{folder} was made from a download that was not verified, so it cannot be "
            f"installed. {advice} without --skip-verification."
        )
    advice = f"Remove the folder. {advice}."
    try:
        if listing_digest(folder) != record.listing:
            raise UpstreamError(f"Files in {folder} were added, removed or changed. {advice}")
        changed = [name for name, md5 in record.md5s.items() if file_md5(folder / name) != md5]
    except OSError as error:
        raise UpstreamError(f"{error.filename} cannot be read ({error.strerror}).") from error
    if changed:
        raise UpstreamError(f"These have changed in {folder}: {', '.join(changed)}. {advice}")
    return record


@transaction.atomic
def _install(
    version: CompetitionVersion, folder: Path, record: CorrectionRecord
) -> CompetitionVersion:
    CompetitionVersion.objects.filter(pk=version.pk, data_digest="").update(
        data_digest=record.digest, answers_md5=record.md5s[version.answers]
    )
    version.refresh_from_db()
    if version.data_digest != record.digest:
        raise UpstreamError(
            f"The files in {folder} are not those that {version} was first installed with, and a "
            "version never changes. Put the earlier files back, and please report this."
        )
    defaults = {"location": str(folder), "checksums": record.md5s}
    version.data, _ = InstalledData.objects.update_or_create(version=version, defaults=defaults)
    return version
