"""The folders beside the worker that sandboxes and their gateway share.

ROOT/gateway/           the gateway's socket; mounted in every sidecar
ROOT/NAME/control/      mounted in that sandbox's sidecar
ROOT/NAME/              what the gateway validates against, and the collected files
"""

import json
import re
from dataclasses import dataclass
from pathlib import Path

from benchmark.sandbox.sidecar import protocol
from graders import Grader

NAME_PATTERN = re.compile(r"medalboard-[a-z0-9-]{1,100}")


def gateway_dir(root: Path) -> Path:
    folder = root / "gateway"
    folder.mkdir(parents=True, exist_ok=True)
    root.chmod(0o700)  # what lies below is open to containers, so this keeps other users out
    folder.chmod(0o755)
    return folder


def workspace_names(root: Path) -> set[str]:
    return {path.name for path in root.glob("*") if NAME_PATTERN.fullmatch(path.name)}


@dataclass(frozen=True)
class Workspace:
    root: Path
    name: str

    def __post_init__(self) -> None:
        if not NAME_PATTERN.fullmatch(self.name):
            raise ValueError(f"{self.name!r} is no sandbox name.")

    @property
    def folder(self) -> Path:
        return self.root / self.name

    @property
    def control(self) -> Path:
        return self.folder / "control"

    def create(self, grader: Grader, answers: Path) -> None:
        self.control.mkdir(parents=True)
        self.control.chmod(0o777)  # under a user namespace, the sidecar's root is nobody here
        task = {"grader": grader.to_dict(), "answers": str(answers)}
        (self.folder / "task.json").write_text(json.dumps(task))

    def task(self) -> tuple[Grader, Path]:
        task = json.loads((self.folder / "task.json").read_text())
        return Grader.from_dict(task["grader"]), Path(task["answers"])

    def write(self, name: str, value: object) -> None:
        """Replace a file of the control folder in one step."""
        temporary = self.control / f"{name}.tmp"
        temporary.write_text(str(value), encoding="utf-8")
        temporary.chmod(0o644)
        temporary.replace(self.control / name)

    def read(self, name: str) -> str | None:
        try:
            return (self.control / name).read_text(encoding="utf-8")
        except FileNotFoundError:
            return None

    def bytes_in_home(self) -> int:
        """How much the agent has under /home, as the sidecar last measured it."""
        return int(self.read(protocol.DISK_USED) or 0)
