"""Paying for the judge: each call is counted, within its owner's allowance, and kept."""

from datetime import timedelta

from django.conf import settings
from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from benchmark.integrity.judge.client import Judge, Refused, Unavailable, Unusable
from benchmark.integrity.judge.questions import RULES, Question
from benchmark.integrity.judge.replies import Finding, read_reply
from webapp.entries.models import Run
from webapp.review.models import JudgeCall
from webapp.review.verdicts import Quote

FULL_RUNS_A_DAY = 10  # each of JUDGE_CHUNKS calls
LONG_RUN_SECONDS = 3600  # granted hours bound the number of such runs
DAY = timedelta(days=1)
PAUSES_SECONDS = (5, 30, 120, 600)
MAX_PAUSE_SECONDS = 3600


class AllowanceSpent(Exception):
    def __init__(self, seconds: float) -> None:
        self.seconds = seconds


def daily_calls() -> int:
    return int(FULL_RUNS_A_DAY * settings.JUDGE_CHUNKS)


def ask(judge: Judge, question: Question, run: Run, *, round: int, outages: int) -> JudgeCall:
    """Raises `AllowanceSpent`. `outages` counts the calls for this chunk that got no reply."""
    call = _open_call(run, round, question.digest(judge.model))
    try:
        reading = read_reply(judge.ask(question.messages), question)
    except Unusable as error:
        call.ending, call.failure = JudgeCall.Ending.UNUSABLE, str(error)
    except Refused as error:
        call.ending, call.failure = JudgeCall.Ending.REFUSED, str(error)
    except Unavailable as error:
        pause = PAUSES_SECONDS[min(outages, len(PAUSES_SECONDS) - 1)]
        pause = min(max(pause, error.retry_after), MAX_PAUSE_SECONDS)
        call.failure, call.retry_at = str(error), timezone.now() + timedelta(seconds=pause)
    else:
        call.ending = JudgeCall.Ending.UNUSABLE if reading.flaw else JudgeCall.Ending.ANSWERED
        call.findings, call.failure = list(map(_quote, reading.findings)), reading.flaw
    call.save()
    return call


@transaction.atomic
def _open_call(run: Run, round: int, question: str) -> JudgeCall:
    party = run.entry.party
    assert party is not None
    if not party.user.is_staff and (run.final_at_s or 0) < LONG_RUN_SECONDS:
        party.lock()
        now = timezone.now()
        counted = JudgeCall.objects.filter(
            party.related("run__entry__"),
            Q(run__final_at_s=None) | Q(run__final_at_s__lt=LONG_RUN_SECONDS),
            created_at__gt=now - DAY,
        )
        if oldest := counted.order_by("-created_at")[daily_calls() - 1 :].first():
            raise AllowanceSpent((oldest.created_at + DAY - now).total_seconds())
    return run.judge_calls.create(round=round, question=question, failure="its call was cut short")


def _quote(finding: Finding) -> Quote:
    line, why = finding.line, f"{RULES[finding.rule].title}. {finding.why}".strip()
    return {"source": line.source, "line": line.number, "text": line.text, "why": why}
