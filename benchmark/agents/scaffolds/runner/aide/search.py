"""The search: one script a step, until the steps, the time or the budget run out."""

import argparse
import json
import random

from aide.interpreter import ExecutionResult
from aide.journal import Node
from aide.utils import tree_export

from .. import contract
from . import data
from .agent import Agent
from .models import CallRefused
from .scripts import run_script
from .submissions import Submissions

WORKSPACE = contract.SCRATCH / "workspace"
MAX_REVIEW_SECONDS = 120
MAX_PREVIEW_SECONDS = 600


def search(run: contract.Run, options: argparse.Namespace) -> str:
    random.seed(run.seed)
    data.prepare_workspace(WORKSPACE)
    preview = data.preview(WORKSPACE, min(run.seconds / 20, MAX_PREVIEW_SECONDS))
    agent, submissions = Agent(run, options, preview), Submissions(WORKSPACE)
    (contract.CODE / "steps").mkdir(exist_ok=True)

    def script_seconds() -> int:
        before_review = run.seconds_left - min(run.seconds / 20, MAX_REVIEW_SECONDS)
        return max(1, int(min(options.script_seconds or run.seconds / 4, before_review)))

    def execute(code: str, _reset_session: bool) -> ExecutionResult:
        script = contract.CODE / "steps" / f"{len(agent.journal) + 1:04}.py"
        script.write_text(code, encoding="utf-8", errors="replace")
        contract.log.info("Running %s.", script)
        submissions.clear()
        result = run_script(code, WORKSPACE, script_seconds())
        if result.exc_type is None:
            validation = submissions.check()
            result.term_out.append(f"\n{validation.message}")
            if validation.valid is False:
                result.exc_type = "InvalidSubmission"  # AIDE then counts the script as buggy
        return result

    refusals = 0
    try:
        while len(agent.journal) < run.steps:
            agent.cfg.exec.timeout = script_seconds()
            try:
                agent.step(execute)
            except CallRefused as error:
                contract.log.warning("A call was refused: %s", error)
                refusals += 1
                if refusals == contract.MAX_REFUSALS_IN_A_ROW:
                    raise contract.Stop(f"calls are refused: {error}", status=1) from error
            else:
                refusals = 0
                _record(agent.journal[-1])
                submissions.choose(agent.journal)
            submissions.restore()
    finally:
        submissions.restore()
        if len(agent.journal):
            tree_export.generate(agent.cfg, agent.journal, contract.LOGS / "tree_plot.html")
    return f"all {run.steps} steps are done"


def _record(node: Node) -> None:
    outcome = (node.exc_type or "buggy") if node.is_buggy else f"metric {node.metric.value}"
    contract.log.info(
        "Step %d (%s): %s. %s", node.step + 1, node.stage_name, outcome, node.analysis
    )
    entry = {
        "step": node.step + 1,
        "parent": node.parent and node.parent.step + 1,
        "stage": node.stage_name,
        "plan": node.plan,
        "output": node.term_out,
        "failure": node.exc_type,
        "seconds": round(node.exec_time, 1),
        "review": node.analysis,
        "metric": node.metric.value,
    }
    with (contract.LOGS / "journal.jsonl").open("a", encoding="utf-8") as journal:
        print(json.dumps(entry), file=journal)
