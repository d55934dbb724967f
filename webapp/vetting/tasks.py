from webapp.celery import app
from webapp.core.tasks.steps import run_step
from webapp.vetting import draft_tasks, preparations, regrading, suites
from webapp.vetting.models import DraftTask, PreparationTask, Regrade, SuiteBuild


@app.task(name=DraftTask.task_name)
def work_on_draft(task_id: int) -> None:
    run_step(DraftTask, task_id, draft_tasks.run_task, draft_tasks.fail_task)


@app.task(name=PreparationTask.task_name)
def prepare_competitions(task_id: int) -> None:
    run_step(PreparationTask, task_id, preparations.run_task, preparations.fail_task)


@app.task(name=Regrade.task_name)
def advance_regrade(regrade_id: int) -> None:
    run_step(Regrade, regrade_id, regrading.advance_regrade, regrading.skip_or_postpone)


@app.task(name=SuiteBuild.task_name)
def fill_board(build_id: int) -> None:
    run_step(SuiteBuild, build_id, suites.fill_board, suites.postpone_fill)
