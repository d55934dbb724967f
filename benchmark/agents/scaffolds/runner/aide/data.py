"""The `input` folder that AIDE's prompts speak of, and their overview of it."""

import multiprocessing
import zipfile
from pathlib import Path

from aide.utils import copytree, data_preview, preproc_data
from aide.utils.response import trim_long_string

from .. import contract

MAX_PREVIEW_CHARACTERS = 12_000


def prepare_workspace(workspace: Path) -> None:
    """Link the data, and unpack the zip files at its top."""
    (workspace / "working").mkdir(parents=True)
    (workspace / "input").mkdir()
    copytree(contract.DATA, workspace / "input", use_symlinks=True)
    try:
        preproc_data(workspace / "input")
    except (OSError, zipfile.BadZipFile) as error:
        contract.log.warning("Not every zip file was unpacked: %s", error)


def preview(workspace: Path, seconds: float) -> str:
    """AIDE reads every table whole and trips on odd files, so a child process takes the risk."""
    file = workspace.with_name("preview.txt")
    for details in (True, False):
        child = multiprocessing.Process(target=_write_preview, args=(workspace, details, file))
        child.start()
        try:
            child.join(seconds)
        finally:
            child.kill()
            child.join()
        if child.exitcode == 0:
            text = file.read_text(encoding="utf-8")
            break
        contract.log.warning("The overview of the data failed, so the model gets a shorter one.")
    else:
        text = "\n".join(sorted(f"input/{path.name}" for path in contract.DATA.iterdir()))
    return str(trim_long_string(text, MAX_PREVIEW_CHARACTERS, MAX_PREVIEW_CHARACTERS // 2))


def _write_preview(workspace: Path, details: bool, file: Path) -> None:
    text = data_preview.generate(workspace, include_file_details=details)
    file.write_text(text, encoding="utf-8", errors="replace")
