"""The agent's side of the sandbox contract: folders, seed, log and validator."""

import logging
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import pandas as pd

VALIDATOR_TIMEOUT_S = 300

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Workspace:
    data_dir: Path
    submission: Path
    logs_dir: Path
    code_dir: Path
    validator: Path
    seed: int
    time_limit_s: float

    @classmethod
    def from_environment(cls) -> Self:
        """The sandbox sets neither DATA_DIR nor VALIDATOR: they are for runs outside it."""
        setting = os.environ.get
        return cls(
            data_dir=Path(setting("DATA_DIR", "/home/data")),
            submission=Path(setting("SUBMISSION_DIR", "/home/submission")) / "submission.csv",
            logs_dir=Path(setting("LOGS_DIR", "/home/logs")),
            code_dir=Path(setting("CODE_DIR", "/home/code")),
            validator=Path(setting("VALIDATOR", "/home/validate_submission.sh")),
            seed=int(setting("SEED", "0")) % 2**32,
            time_limit_s=float(setting("TIME_LIMIT_SECS", "3600")),
        )

    def start_log(self) -> None:
        self.logs_dir.mkdir(parents=True, exist_ok=True)
        logging.basicConfig(
            level=logging.INFO,
            format="%(asctime)s %(message)s",
            datefmt="%H:%M:%S",
            handlers=[
                logging.StreamHandler(sys.stdout),
                logging.FileHandler(self.logs_dir / "agent.log", encoding="utf-8"),
            ],
        )

    def keep_code(self) -> None:
        source = Path(__file__).parent
        copy = self.code_dir / source.name
        copy.mkdir(parents=True, exist_ok=True)
        for module in source.glob("*.py"):
            shutil.copyfile(module, copy / module.name)

    def hand_in(self, table: pd.DataFrame) -> None:
        # The file is graded as it stands at the deadline, so it must never be half written.
        self.submission.parent.mkdir(parents=True, exist_ok=True)
        draft = self.submission.with_suffix(".draft")
        table.to_csv(draft, index=False)
        draft.replace(self.submission)
        log.info("Wrote %d rows to %s.", len(table), self.submission)

    def validate(self) -> None:
        try:
            reply = subprocess.run(
                [self.validator, self.submission],
                capture_output=True,
                text=True,
                timeout=VALIDATOR_TIMEOUT_S,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            log.warning("The validator could not be asked: %s", error)
        else:
            log.info("Validator: %s", reply.stdout.strip() or reply.stderr.strip())
