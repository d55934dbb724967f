"""Which script's predictions are handed in."""

import filecmp
from pathlib import Path

from aide.journal import Journal, Node

from .. import contract
from .agent import SCRIPT_SUBMISSION

NOT_WRITTEN = contract.Validation(False, f"The script did not write {SCRIPT_SUBMISSION}.")


class Submissions:
    def __init__(self, workspace: Path) -> None:
        self._written = workspace / SCRIPT_SUBMISSION
        self._handed_in = workspace.with_name("handed-in.csv")
        # A late vote on the metric's direction makes the worst file the best, so both are kept.
        self._extremes = workspace.with_name("extremes")
        self._extremes.mkdir()
        self._best: Node | None = None

    def clear(self) -> None:
        """Without this, a script that writes nothing would pass off the last one's file."""
        self._written.parent.mkdir(exist_ok=True)
        self._written.unlink(missing_ok=True)

    def check(self) -> contract.Validation:
        """Judge the file of the script that just ran. A first valid one goes in unreviewed."""
        self.restore()
        validation = contract.validate(self._written) if self._written.is_file() else NOT_WRITTEN
        if validation.valid is not False and not self._handed_in.exists():
            self._hand_in(self._written)
        return validation

    def restore(self) -> None:
        """Undo the work of a script that wrote to the real path."""
        real = contract.SUBMISSION
        if self._handed_in.exists() and not (
            real.is_file() and filecmp.cmp(self._handed_in, real, shallow=False)
        ):
            contract.hand_in(self._handed_in)

    def choose(self, journal: Journal) -> None:
        """Hand in the best solution's file, now that the last script has been reviewed."""
        if journal[-1].is_buggy:
            return
        self._written.replace(self._extremes / journal[-1].id)
        best = journal.get_best_node()
        if best is not self._best:
            self._hand_in(self._extremes / best.id)
            (contract.CODE / "solution.py").write_text(best.code, encoding="utf-8")
            self._best = best
            contract.log.info("Handed in the file of step %d.", best.step + 1)
        worst = min(journal.good_nodes, key=lambda node: node.metric)
        for file in self._extremes.iterdir():
            if file.name not in (best.id, worst.id):
                file.unlink()

    def _hand_in(self, file: Path) -> None:
        contract.hand_in(file)
        contract.copy_atomically(file, self._handed_in)
