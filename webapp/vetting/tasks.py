from webapp.celery import app
from webapp.core.steps import run_step
from webapp.vetting import job_steps, regrading, suites
from webapp.vetting.models import Job, Regrade, SuiteBuild


@app.task(name=Job.task_name)
def work_on_draft(job_id: int) -> None:
    run_step(Job, job_id, job_steps.do_job, job_steps.fail_job)


@app.task(name=Regrade.task_name)
def advance_regrade(regrade_id: int) -> None:
    run_step(Regrade, regrade_id, regrading.advance_regrade, regrading.skip_or_postpone)


@app.task(name=SuiteBuild.task_name)
def fill_board(build_id: int) -> None:
    run_step(SuiteBuild, build_id, suites.fill_board, suites.postpone_filling)
