"""AIDE's agent and journal, with what a long run needs of them."""

import argparse
from typing import Any

import aide.agent
from aide.backend import FunctionSpec
from aide.journal import Journal, Node
from aide.utils.config import _load_cfg

from .. import contract, machine
from .models import ModelClient
from .reviews import UNREADABLE, read_review

REVIEW_TRIES = 3
SUMMARISED_SOLUTIONS = 40  # of the best solutions, and as many of the latest
SCRIPT_SUBMISSION = "./working/submission.csv"  # where AIDE's prompts ask for it


class LongJournal(Journal):  # type: ignore[misc]
    def append(self, node: Node) -> None:
        """AIDE fails when two reviews disagree on the metric's direction, so they vote."""
        super().append(node)
        if node.is_buggy:
            return
        self._lead = getattr(self, "_lead", 0) + (1 if node.metric.maximize else -1)
        good = self.good_nodes
        maximize = self._lead > 0 if self._lead else good[0].metric.maximize
        for each in good:
            each.metric.maximize = maximize

    def generate_summary(self, include_code: bool = False) -> str:
        """This goes into every prompt, which hundreds of solutions would overflow."""
        good = self.good_nodes
        best = sorted(good, key=lambda node: node.metric, reverse=True)[:SUMMARISED_SOLUTIONS]
        remembered = sorted({*best, *good[-SUMMARISED_SOLUTIONS:]}, key=lambda node: node.step)
        return str(Journal(remembered).generate_summary(include_code))


class Agent(aide.agent.Agent):  # type: ignore[misc]
    def __init__(self, run: contract.Run, options: argparse.Namespace, preview: str) -> None:
        instructions, description = contract.read_task()
        task = {
            # Only the best script's file may go to the real path.
            "Instructions": instructions.replace(str(contract.SUBMISSION), SCRIPT_SUBMISSION),
            "Description": description,
        }
        super().__init__(task, _configuration(options), LongJournal())
        self.data_preview = preview
        self._machine = machine.describe(run.seed)
        self._models = ModelClient(options)
        aide.agent.query = self._query  # AIDE has no setting for this

    def update_data_preview(self) -> None:
        """Do nothing: the preview was made beforehand."""

    @property
    def _prompt_environment(self) -> dict[str, Any]:
        return {}  # AIDE's says that every package is installed, and only to first drafts

    @property
    def _prompt_impl_guideline(self) -> dict[str, Any]:
        return {**super()._prompt_impl_guideline, "Environment": self._machine}

    def _query(
        self, system_message: Any, model: str, func_spec: FunctionSpec | None = None, **_: Any
    ) -> Any:
        if func_spec is None:
            return self._models.ask(model, system_message)
        for _try in range(REVIEW_TRIES):
            if review := read_review(self._models.ask(model, system_message, func_spec)):
                return review
        return dict(UNREADABLE)


def _configuration(options: argparse.Namespace) -> Any:
    config = _load_cfg(use_cli_args=False)
    config.exp_name = options.model
    config.agent.code.model = options.model
    config.agent.feedback.model = options.review_model or options.model
    config.agent.k_fold_validation = options.folds
    config.agent.search.num_drafts = options.drafts
    config.agent.search.max_debug_depth = options.debug_depth
    config.agent.search.debug_prob = options.debug_probability
    return config
