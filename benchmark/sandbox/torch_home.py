"""An operator's TORCH_HOME, which agents read and cannot change.

Its files are linked into the agent's own, so that torchvision can still add others beside them.
"""

import stat
from collections.abc import Mapping
from os.path import normpath
from pathlib import Path, PurePosixPath

MOUNT = "/medalboard/torch"
CHECKPOINTS = "hub/checkpoints"
FOLDER = "torch"  # in the mirror's


def shared_paths(folder: Path) -> list[str]:
    """Its checkpoints and torch.hub's repositories. A link to a closed one would only block it."""
    checkpoints = folder.glob(f"{CHECKPOINTS}/[!.]*")
    repositories = (path for path in folder.glob("hub/*/") if path != folder / CHECKPOINTS)
    return sorted(
        str(path.relative_to(folder))
        for path in (*checkpoints, *repositories)
        if not path.is_symlink() and path.stat().st_mode & stat.S_IROTH
    )


def links(folder: Path, environment: Mapping[str, str]) -> dict[str, str]:
    """Their targets, by their paths under /home. An image whose cache is elsewhere gets none."""
    cache = environment.get("XDG_CACHE_HOME", "~/.cache")
    own = environment.get("TORCH_HOME", f"{cache}/torch")
    own = environment["HOME"] + own[1:] if own.startswith("~/") else own
    if not (path := PurePosixPath(normpath(own))).is_relative_to("/home"):
        return {}
    start = path.relative_to("/home")
    return {str(start / each): f"{MOUNT}/{each}" for each in shared_paths(folder)}
