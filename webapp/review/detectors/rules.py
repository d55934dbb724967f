"""Flags rule violations that a judge model finds in a run's code and logs.

Each step makes one call to the model. Calls cost money, so each is stored, and counts towards its
owner's daily allowance.
"""

import zipfile
from contextlib import ExitStack
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import partial
from typing import IO

from django.conf import settings
from django.core.files.storage import default_storage
from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from benchmark.integrity.judge.chunks import (
    LOG,
    ChunkedText,
    RunFile,
    list_run_files,
    split_into_chunks,
)
from benchmark.integrity.judge.client import Judge, JudgeRefused, JudgeUnavailable, UnusableReply
from benchmark.integrity.judge.questions import RULES, Question, Violation, parse_reply
from benchmark.sandbox.masking import mask_secrets
from graders.report import plural
from webapp.entries.models import Run
from webapp.review.detectors.base import Quote, Verdict
from webapp.review.models import JudgeCall, Outcome

FULL_RUNS_PER_DAY = 10  # a full run takes JUDGE_CHUNKS calls
LONG_RUN_SECONDS = 3600  # longer runs are exempt: granted hours limit their number
DAY = timedelta(days=1)
RETRY_DELAYS_SECONDS = (5, 30, 120, 600)
MAX_RETRY_DELAY_SECONDS = 3600
MAX_UNUSABLE_REPLIES = 2  # for one chunk
MAX_OUTAGES = len(RETRY_DELAYS_SECONDS) + 1
MAX_QUOTES = 50
Ending = JudgeCall.Ending


class AllowanceSpent(Exception):
    def __init__(self, seconds: float) -> None:
        self.seconds = seconds


@dataclass
class _ChunkProgress:
    """The calls made for one chunk. An answer is final; a failure counts only in its round."""

    question: Question
    calls: list[JudgeCall]
    round: int

    def count(self, ending: str) -> int:
        return sum(call.ending == ending and call.round == self.round for call in self.calls)

    @property
    def is_answered(self) -> bool:
        return any(call.ending == Ending.ANSWERED for call in self.calls)

    @property
    def needs_call(self) -> bool:
        return not self.is_answered and self.count(Ending.UNUSABLE) < MAX_UNUSABLE_REPLIES

    @property
    def is_fatal(self) -> bool:
        return self.count(Ending.REFUSED) > 0 or self.count(Ending.UNAVAILABLE) >= MAX_OUTAGES

    @property
    def retry_delay(self) -> float:
        last = self.calls[-1] if self.calls else None
        if not (last and last.retry_at and last.round == self.round):
            return 0
        return max((last.retry_at - timezone.now()).total_seconds(), 0)


def check(run: Run) -> Verdict:
    if not settings.JUDGE_URL:
        return Verdict(Outcome.UNCHECKED, "This site has no model to judge runs.")
    material = _read_material(run)
    if not material.chunks:
        return Verdict(Outcome.UNCHECKED, "It has no logs or code that can be read.")
    judge = Judge(settings.JUDGE_URL, settings.JUDGE_MODEL, settings.JUDGE_KEY)
    round, calls = run.checks.get(kind="rules").round, list(run.judge_calls.all())
    chunks = []
    for question in map(Question, material.chunks):
        digest = question.digest(judge.model)
        chunks.append(_ChunkProgress(question, [c for c in calls if c.question == digest], round))

    if (chunk := _next_chunk(chunks)) and not chunk.retry_delay:
        outages = chunk.count(Ending.UNAVAILABLE)
        try:
            call = _call_judge(judge, chunk.question, run, round=round, outages=outages)
        except AllowanceSpent as spent:
            reason = f"Its owner has had the day's {_daily_call_limit():,} calls to the judge."
            return _interim_verdict(material, chunks, reason, spent.seconds)
        chunk.calls.append(call)
    if chunk := _next_chunk(chunks):
        delay = chunk.retry_delay
        reason = f"The judge will be asked again: {chunk.calls[-1].failure}." if delay else ""
        return _interim_verdict(material, chunks, reason, delay)
    return _final_verdict(material, chunks)


def _read_material(run: Run) -> ChunkedText:
    def open_log() -> IO[bytes]:
        return default_storage.open(str(run.log))

    log = RunFile(LOG, run.log.size, open_log) if run.log else None
    with ExitStack() as files:
        kept_files = None
        if run.kept_files:
            archive = files.enter_context(default_storage.open(str(run.kept_files)))
            kept_files = files.enter_context(zipfile.ZipFile(archive))
        secrets = run.entry.agent.hidden_values() if run.entry.agent else []
        return split_into_chunks(
            list_run_files(log, kept_files),
            mask=partial(mask_secrets, secrets=secrets),  # decrypted once, not for each file
            characters=settings.JUDGE_CHUNK_CHARACTERS,
            max_chunks=settings.JUDGE_CHUNKS,
        )


def _next_chunk(chunks: list[_ChunkProgress]) -> _ChunkProgress | None:
    if any(chunk.is_fatal for chunk in chunks):
        return None
    return next((chunk for chunk in chunks if chunk.needs_call), None)


def _daily_call_limit() -> int:
    return int(FULL_RUNS_PER_DAY * settings.JUDGE_CHUNKS)


def _call_judge(
    judge: Judge, question: Question, run: Run, *, round: int, outages: int
) -> JudgeCall:
    """Raises `AllowanceSpent`. `outages` counts the earlier calls that got no reply."""
    call = _create_call(run, round, question.digest(judge.model))
    try:
        reading = parse_reply(judge.ask(question.messages), question)
    except UnusableReply as error:
        call.ending, call.failure = Ending.UNUSABLE, str(error)
    except JudgeRefused as error:
        call.ending, call.failure = Ending.REFUSED, str(error)
    except JudgeUnavailable as error:
        delay = RETRY_DELAYS_SECONDS[min(outages, len(RETRY_DELAYS_SECONDS) - 1)]
        delay = min(max(delay, error.retry_after), MAX_RETRY_DELAY_SECONDS)
        call.failure, call.retry_at = str(error), timezone.now() + timedelta(seconds=delay)
    else:
        call.ending = Ending.UNUSABLE if reading.flaw else Ending.ANSWERED
        call.findings, call.failure = list(map(_as_quote, reading.findings)), reading.flaw
    call.save()
    return call


@transaction.atomic
def _create_call(run: Run, round: int, question: str) -> JudgeCall:
    party = run.entry.party
    assert party is not None
    if not party.user.is_staff and (run.final_at_s or 0) < LONG_RUN_SECONDS:
        party.lock()
        now = timezone.now()
        recent_calls = JudgeCall.objects.filter(
            party.related("run__entry__"),
            Q(run__final_at_s=None) | Q(run__final_at_s__lt=LONG_RUN_SECONDS),
            created_at__gt=now - DAY,
        )
        if oldest := recent_calls.order_by("-created_at")[_daily_call_limit() - 1 :].first():
            raise AllowanceSpent((oldest.created_at + DAY - now).total_seconds())
    return run.judge_calls.create(round=round, question=question, failure="its call was cut short")


def _as_quote(finding: Violation) -> Quote:
    line, why = finding.line, f"{RULES[finding.rule].title}. {finding.why}".strip()
    return {"source": line.source, "line": line.number, "text": line.text, "why": why}


def _interim_verdict(
    material: ChunkedText, chunks: list[_ChunkProgress], reason: str, delay: float
) -> Verdict:
    verdict = _final_verdict(material, chunks)
    if verdict.outcome != Outcome.FLAGGED:
        note = f"{_describe_coverage(material, chunks)} {reason}".strip()
        verdict = Verdict(Outcome.PENDING, note)
    return replace(verdict, retry_in=delay)


def _final_verdict(material: ChunkedText, chunks: list[_ChunkProgress]) -> Verdict:
    coverage = _describe_coverage(material, chunks)
    if quotes := _unique_quotes(chunks):
        facts = [("Model", settings.JUDGE_MODEL), ("Read", coverage)]
        lines = plural(len({(each["source"], each["line"]) for each in quotes}), "line")
        note = f"The judge quotes {lines} as breaking the rules."
        return Verdict(Outcome.FLAGGED, note, {"facts": facts, "quotes": quotes[:MAX_QUOTES]})
    if unanswered := [chunk for chunk in chunks if not chunk.is_answered]:
        failures = [chunk.calls[-1].failure for chunk in unanswered if chunk.calls]
        reason = f"The judge gave no verdict: {failures[-1]}. " if failures else ""
        return Verdict(Outcome.UNCHECKED, reason + coverage)
    if material.unread:
        return Verdict(Outcome.UNCHECKED, f"Nothing was found in the part that fits. {coverage}")
    return Verdict(Outcome.CLEAN, f"{settings.JUDGE_MODEL} found no violation. {coverage}")


def _unique_quotes(chunks: list[_ChunkProgress]) -> list[Quote]:
    """A chunk that was sent again may get the same line quoted twice for the same rule."""
    quotes: dict[tuple[str, int, str], Quote] = {}
    for chunk in chunks:
        for call in chunk.calls:
            for quote in call.findings:
                rule = quote["why"].partition(".")[0]
                quotes.setdefault((quote["source"], quote["line"], rule), quote)
    return list(quotes.values())


def _describe_coverage(material: ChunkedText, chunks: list[_ChunkProgress]) -> str:
    answered = [chunk.question.chunk for chunk in chunks if chunk.is_answered]
    characters = plural(sum(chunk.characters for chunk in answered), "character")
    sentence = f"It has read {len(answered)} of {plural(len(chunks), 'chunk')} ({characters})."
    if material.unread:
        files = plural(material.read + material.unread, "text file")
        sentence += f" Past the limit, in whole or in part: {material.unread:,} of {files}."
    if material.skipped:
        sentence += f" Left out as binary or a table: {plural(material.skipped, 'file')}."
    return sentence
