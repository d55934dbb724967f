"""Reading the judge's reply. It is believed only as far as the chunk bears it out."""

import json
import re
from dataclasses import dataclass
from typing import Any

from benchmark.integrity.judge.chunks import Line
from benchmark.integrity.judge.questions import MAX_QUOTES, RULES, Question
from benchmark.integrity.judge.sources import plain

MIN_QUOTE_CHARACTERS = 12  # not counting spaces
MIN_QUOTE_WORDS = 2
MAX_QUOTED_LINES = 20  # that are looked up for one rule
MAX_WHY_CHARACTERS = 400

_WORD = re.compile(r"\w+")


@dataclass(frozen=True)
class Finding:
    rule: str
    line: Line
    why: str


@dataclass(frozen=True)
class Reading:
    findings: tuple[Finding, ...] = ()
    flaw: str = ""  # why a question is still open; the findings stand all the same


def read_reply(reply: str, question: Question) -> Reading:
    answers = _parsed(reply)
    if answers.get("code") != question.code:
        return Reading(flaw="its reply was not the JSON that was asked for")
    findings, flaw = [], ""
    for rule in RULES:
        answer = answers.get(rule)
        if not isinstance(answer, dict) or not isinstance(answer.get("violated"), bool):
            flaw = "its reply left a question out"
        elif answer["violated"]:
            lines = _quoted_lines(answer.get("quotes"), question.chunk.lines)
            why = answer.get("why")
            why = _squeezed(why)[:MAX_WHY_CHARACTERS] if isinstance(why, str) else ""
            findings += [Finding(rule, line, why) for line in lines]
            if not lines:
                flaw = "it claimed a violation without quoting a line that exists"
    return Reading(tuple(findings), flaw)


def _parsed(reply: str) -> dict[str, Any]:
    """Models may think aloud first, and wrap JSON in Markdown."""
    reply = reply.strip()
    if reply.startswith("<think>"):
        reply = reply.partition("</think>")[2].strip()
    reply = reply.removeprefix("```json").strip("`")
    try:
        parsed = json.loads(reply, strict=False)
    except (ValueError, RecursionError):
        return {}
    return parsed if isinstance(parsed, dict) else {}


def _quoted_lines(quotes: object, lines: list[Line]) -> list[Line]:
    """The chunk's own lines, never the model's copy of them."""
    if not isinstance(quotes, list):
        return []
    quoted = [line for quote in quotes if isinstance(quote, str) for line in quote.split("\n")]
    telling = [quote for quote in map(_squeezed, quoted) if _is_telling(quote)]
    texts = [(_squeezed(line.text), line) for line in lines]
    found = []
    for quote in telling[:MAX_QUOTED_LINES]:
        holding = [(text != quote, line) for text, line in texts if quote in text]
        if holding:
            found.append(min(holding, key=lambda pair: pair[0])[1])  # a whole line if there is one
    return list(dict.fromkeys(found))[:MAX_QUOTES]


def _is_telling(quote: str) -> bool:
    """A word or a bracket stands in any log, and proves nothing."""
    is_long = len(quote) - quote.count(" ") >= MIN_QUOTE_CHARACTERS
    return is_long and len(_WORD.findall(quote)) >= MIN_QUOTE_WORDS


def _squeezed(text: str) -> str:
    return " ".join(plain(text).split())
