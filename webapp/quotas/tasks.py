from webapp.celery import app
from webapp.core.tasks.steps import run_step
from webapp.quotas import format_checks
from webapp.quotas.models import FormatCheck


@app.task(name=FormatCheck.task_name)
def check_format(check_id: int) -> None:
    run_step(FormatCheck, check_id, format_checks.advance_check, format_checks.give_up_check)
