"""Rule violations, as a model finds them in a run's code and logs. One call a step."""

import zipfile
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from typing import IO

from django.conf import settings
from django.core.files.storage import default_storage
from django.utils import timezone

from benchmark.integrity.judge.chunks import Material, gather
from benchmark.integrity.judge.client import Judge
from benchmark.integrity.judge.questions import Question
from benchmark.integrity.judge.sources import LOG, Source, in_reading_order
from benchmark.sandbox.masking import mask_secrets
from graders.report import counted
from webapp.entries.models import Run
from webapp.review.detectors import judge_calls
from webapp.review.models import JudgeCall, Kind, Outcome
from webapp.review.verdicts import Quote, Verdict

MAX_UNUSABLE_REPLIES = 2  # for one chunk
MAX_OUTAGES = len(judge_calls.PAUSES_SECONDS) + 1
MAX_QUOTES = 50

Ending = JudgeCall.Ending


@dataclass
class _Progress:
    """With one chunk. An answer stands for good; a failure, until the check is repeated."""

    question: Question
    calls: list[JudgeCall]
    round: int

    def count(self, ending: str) -> int:
        return sum(call.ending == ending and call.round == self.round for call in self.calls)

    @property
    def is_answered(self) -> bool:
        return any(call.ending == Ending.ANSWERED for call in self.calls)

    @property
    def is_open(self) -> bool:
        return not self.is_answered and self.count(Ending.UNUSABLE) < MAX_UNUSABLE_REPLIES

    @property
    def stops_all(self) -> bool:
        return self.count(Ending.REFUSED) > 0 or self.count(Ending.UNAVAILABLE) >= MAX_OUTAGES

    @property
    def pause(self) -> float:
        last = self.calls[-1] if self.calls else None
        if not (last and last.retry_at and last.round == self.round):
            return 0
        return max((last.retry_at - timezone.now()).total_seconds(), 0)


def check(run: Run) -> Verdict:
    if not settings.JUDGE_URL:
        return Verdict(Outcome.UNCHECKED, "This site has no model to judge runs.")
    material = _material(run)
    if not material.chunks:
        return Verdict(Outcome.UNCHECKED, "It has no logs or code that can be read.")
    judge = Judge(settings.JUDGE_URL, settings.JUDGE_MODEL, settings.JUDGE_KEY)
    round, calls = run.checks.get(kind=Kind.RULES).round, list(run.judge_calls.all())
    chunks = []
    for question in map(Question, material.chunks):
        digest = question.digest(judge.model)
        chunks.append(_Progress(question, [c for c in calls if c.question == digest], round))

    if (chunk := _next(chunks)) and not chunk.pause:
        outages = chunk.count(Ending.UNAVAILABLE)
        try:
            call = judge_calls.ask(judge, chunk.question, run, round=round, outages=outages)
        except judge_calls.AllowanceSpent as spent:
            why = f"Its owner has had the day's {judge_calls.daily_calls():,} calls to the judge."
            return _so_far(material, chunks, why, spent.seconds)
        chunk.calls.append(call)
    if chunk := _next(chunks):
        why = f"The judge will be asked again: {chunk.calls[-1].failure}." if chunk.pause else ""
        return _so_far(material, chunks, why, chunk.pause)
    return _verdict(material, chunks)


def _material(run: Run) -> Material:
    def open_log() -> IO[bytes]:
        return default_storage.open(str(run.log))

    log = Source(LOG, run.log.size, open_log) if run.log else None
    with ExitStack() as files:
        kept = None
        if run.kept_files:
            archive = files.enter_context(default_storage.open(str(run.kept_files)))
            kept = files.enter_context(zipfile.ZipFile(archive))
        secrets = run.entry.agent.hidden_values() if run.entry.agent else []
        return gather(
            in_reading_order(log, kept),
            mask=partial(mask_secrets, secrets=secrets),  # decrypted once, not for each file
            characters=settings.JUDGE_CHUNK_CHARACTERS,
            max_chunks=settings.JUDGE_CHUNKS,
        )


def _next(chunks: list[_Progress]) -> _Progress | None:
    if any(chunk.stops_all for chunk in chunks):
        return None
    return next((chunk for chunk in chunks if chunk.is_open), None)


def _so_far(material: Material, chunks: list[_Progress], why: str, wait: float) -> Verdict:
    verdict = _verdict(material, chunks)
    if verdict.outcome != Outcome.FLAGGED:
        verdict = Verdict(Outcome.PENDING, f"{_coverage(material, chunks)} {why}".strip())
    return replace(verdict, again_in=wait)


def _verdict(material: Material, chunks: list[_Progress]) -> Verdict:
    coverage = _coverage(material, chunks)
    if quotes := _quotes(chunks):
        facts = [("Model", settings.JUDGE_MODEL), ("Read", coverage)]
        lines = counted(len({(each["source"], each["line"]) for each in quotes}), "line")
        note = f"The judge quotes {lines} as breaking the rules."
        return Verdict(Outcome.FLAGGED, note, {"facts": facts, "quotes": quotes[:MAX_QUOTES]})
    if unanswered := [chunk for chunk in chunks if not chunk.is_answered]:
        failures = [chunk.calls[-1].failure for chunk in unanswered if chunk.calls]
        why = f"The judge gave no verdict: {failures[-1]}. " if failures else ""
        return Verdict(Outcome.UNCHECKED, why + coverage)
    if material.unread:
        return Verdict(Outcome.UNCHECKED, f"Nothing was found in the part that fits. {coverage}")
    return Verdict(Outcome.CLEAN, f"{settings.JUDGE_MODEL} found no violation. {coverage}")


def _quotes(chunks: list[_Progress]) -> list[Quote]:
    """A reply that was asked for again may quote a line twice for the same rule."""
    quotes: dict[tuple[str, int, str], Quote] = {}
    for chunk in chunks:
        for call in chunk.calls:
            for quote in call.findings:
                rule = quote["why"].partition(".")[0]
                quotes.setdefault((quote["source"], quote["line"], rule), quote)
    return list(quotes.values())


def _coverage(material: Material, chunks: list[_Progress]) -> str:
    answered = [chunk.question.chunk for chunk in chunks if chunk.is_answered]
    characters = counted(sum(chunk.characters for chunk in answered), "character")
    sentence = f"It has read {len(answered)} of {counted(len(chunks), 'chunk')} ({characters})."
    if material.unread:
        files = counted(material.read + material.unread, "text file")
        sentence += f" Past the limit, in whole or in part: {material.unread:,} of {files}."
    if material.skipped:
        sentence += f" Left out as binary or a table: {counted(material.skipped, 'file')}."
    return sentence
