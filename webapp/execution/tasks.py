from webapp.celery import app
from webapp.core.tasks.steps import run_step
from webapp.entries.models import Agent
from webapp.execution import agent_checks, attempts
from webapp.workers.models import Attempt


@app.task(name=Agent.task_name)
def check_agent(agent_id: int) -> None:
    run_step(Agent, agent_id, agent_checks.check_agent, agent_checks.postpone_check)


@app.task(name=Attempt.task_name)
def advance_attempt(attempt_id: int) -> None:
    run_step(Attempt, attempt_id, attempts.advance_attempt, attempts.give_up_attempt)
