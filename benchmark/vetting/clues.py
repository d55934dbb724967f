"""Weigh what an agent can see against the labels, and say whether it is a leak."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import stats

from benchmark.vetting.association import SIGNIFICANCE, copies, measure
from benchmark.vetting.dossier import Dossier
from benchmark.vetting.findings import CannotCheck, Outcome, Verdict
from benchmark.vetting.labels import Kind, Label
from benchmark.vetting.splits import find_groups, find_times, rises_with
from benchmark.vetting.tables import as_numbers, chosen_rows
from graders.report import counted, quoted

MAX_LABELS = 10
MAX_CELLS = 20_000_000  # clues × labels × rows; past it, fewer rows are weighed
_MIN_ROWS = 2_000
_FEW_ROWS = 20  # in fewer, even a copy of a yes-or-no label could be chance
_SURE = 0.9
_PURE = 0.98
_USUAL_CLASS = 0.8
_MANY_ZEROS = 0.1  # an amount, such as a claim's, that is first of all a yes or a no


class Role(Enum):
    FEATURE = auto()  # is meant to predict the label, though not to settle it
    BOOKKEEPING = auto()  # should say nothing about it


# The explained shares at which a clue warns and fails.
_LIMITS = {
    (Role.FEATURE, Kind.CLASS): (0.85, 0.95),
    (Role.FEATURE, Kind.NUMBER): (0.95, 0.99),
    (Role.BOOKKEEPING, Kind.CLASS): (0.05, 0.5),
    # Rows that trace a curve or a trip follow their order closely, and honestly.
    (Role.BOOKKEEPING, Kind.NUMBER): (0.05, 0.95),
}
_GRAVITY = {Verdict.FAILED: 0, Verdict.WARNING: 1, Verdict.PASSED: 2}


@dataclass(frozen=True)
class Clue:
    name: str
    role: Role
    test: pl.Series  # plain cells, row for row with the labels
    train: pl.Series | None = None
    is_written: bool = False  # a column as it stands, whose gaps and copies mean something
    covers: pl.Series | None = None  # the rows that its source lists, if not all
    about: str | None = None  # the one label to weigh it against, if not all


@dataclass(frozen=True)
class Reading:
    clue: str
    verdict: Verdict
    says: str
    weight: float
    chance: float


def weigh(clues: Sequence[Clue], dossier: Dossier, *, scope: str, mend: str) -> Outcome:
    """`scope` names what was looked at, and `mend` says what to do about a leak."""
    labels = [each for label in dossier.labels for each in (label, *label.tags())]
    varied = [label for label in labels if label.test.n_unique() > 1]
    if not varied:
        raise CannotCheck("All test rows have the same answer.")
    if len(varied) > MAX_LABELS:
        scope += f", for {MAX_LABELS} of {len(varied):,} targets"
        named = {clue.test.name for clue in clues}
        varied.sort(key=lambda label: label.name not in named)
    varied, rows = varied[:MAX_LABELS], len(varied[0].test)
    pairs = sum(clue.about in (None, label.name) for clue in clues for label in varied)
    kept = chosen_rows(rows, max(_MIN_ROWS, MAX_CELLS // max(pairs, 1)))
    if len(kept) < rows:
        scope += f", thinned to {len(kept):,} rows"
        clues = [_of_rows(clue, kept) for clue in clues]
        varied = [replace(label, test=label.test.gather(kept)) for label in varied]
    groups = {label.name: find_groups(dossier, label, kept) for label in varied}
    times = find_times(dossier)
    times = None if times is None else times[kept]
    readings = [
        _reading(clue, label, SIGNIFICANCE / pairs, groups[label.name], times)
        for clue in clues
        for label in varied
        if clue.about in (None, label.name)
    ]
    readings.sort(key=_gravest)
    if not readings or readings[0].verdict is Verdict.PASSED:
        if all(label.kind is Kind.TEXT for label in varied):
            raise CannotCheck(
                f"No copy of the answers is in {scope}. They seldom repeat, so no subtler leak "
                "can be measured."
            )
        if rows < _FEW_ROWS:
            raise CannotCheck(f"{counted(rows, 'test row')} cannot tell a leak from chance.")
        summary = f"No leak was found in {scope}."
        return Outcome(Verdict.PASSED, summary, *_evidence(readings[:5]))
    worst = readings[0]
    others = {each.clue for each in readings if each.verdict is not Verdict.PASSED} - {worst.clue}
    more = f" The table lists {len(others):,} more." if others else ""
    unless = f"Unless that is by design, {mend[0].lower()}{mend[1:]}"
    advice = mend if worst.verdict is Verdict.FAILED else unless
    summary = f"{worst.clue[0].upper()}{worst.clue[1:]} {worst.says}.{more} {advice}"
    suspects = [each for each in readings if each.verdict is not Verdict.PASSED]
    return Outcome(worst.verdict, summary, *_evidence(suspects))


def _of_rows(clue: Clue, rows: NDArray[np.int64]) -> Clue:
    covers = None if clue.covers is None else clue.covers.gather(rows)
    return replace(clue, test=clue.test.gather(rows), covers=covers)


def _gravest(reading: Reading) -> tuple[int, float]:
    return _GRAVITY[reading.verdict], -reading.weight


def _evidence(readings: Sequence[Reading]) -> tuple[Sequence[str], list[Sequence[str]]]:
    return ("What", "Finding", "p at most", "Verdict"), [
        (each.clue, each.says, f"{max(each.chance, 1e-99):.1g}", each.verdict) for each in readings
    ]


def _reading(
    clue: Clue,
    label: Label,
    level: float,
    groups: NDArray[np.int64] | None,
    times: NDArray[np.float64] | None,
) -> Reading:
    """The gravest one. A failure that a sound split would bring about only warns."""
    reading = min(_readings(clue, label, level), key=_gravest)
    if reading.verdict is not Verdict.FAILED or copies(clue.test, label)[1] < level:
        return reading
    if times is not None and label.kind is Kind.NUMBER and rises_with(clue.test, times):
        excuse = "that may be a trend in time"
    elif groups is not None and not _fails_by_groups(clue, label, level, groups):
        excuse = f"the test rows are only {counted(len(groups), 'group')}"
    else:
        return reading
    return replace(reading, verdict=Verdict.WARNING, says=f"{reading.says}, but {excuse}")


def _fails_by_groups(clue: Clue, label: Label, level: float, groups: NDArray[np.int64]) -> bool:
    """Anything that tells a few groups apart tells their labels, so a group counts as one row."""
    once = _readings(_of_rows(clue, groups), replace(label, test=label.test.gather(groups)), level)
    return _train_agrees(clue, label) or any(each.verdict is Verdict.FAILED for each in once)


def _readings(clue: Clue, label: Label, level: float) -> Iterator[Reading]:
    if clue.is_written:
        same, chance = copies(clue.test, label)
        if chance < level:
            says = f"holds `{label.name}` itself in {same:,} rows"
            yield Reading(clue.name, Verdict.FAILED, says, 2, chance)
        if label.kind is Kind.CLASS:
            yield from _telling_gaps(clue, label, level)
        elif label.kind is Kind.NUMBER and label.test.eq("0").sum() > _MANY_ZEROS * len(label.test):
            is_zero = label.marking(f"{label.name} is 0", lambda values: values == "0")
            yield from _telling_gaps(clue, is_zero, level)
    if clue.covers is not None:
        rows = np.flatnonzero(clue.covers)
        clue, label = _of_rows(clue, rows), label.of_rows(rows)
    yield _explains(clue, label, level)


def _explains(clue: Clue, label: Label, level: float) -> Reading:
    strength, verdict = measure(clue.test, label), Verdict.PASSED
    says = f"explains {strength.explained:.1%} of `{label.name}`"
    if label.kind is not Kind.TEXT and strength.chance < level:
        warns, fails = _LIMITS[clue.role, label.kind]
        if strength.explained >= fails and _is_sure(clue, label, strength.at_least):
            verdict = Verdict.FAILED
        elif strength.explained >= warns:
            verdict = Verdict.WARNING
    elif strength.explained >= 0.005:
        says += ", which may be chance"
    return Reading(clue.name, verdict, says, strength.explained, strength.chance)


def _is_sure(clue: Clue, label: Label, at_least: float) -> bool:
    """An honest feature can be flawless on a few rows, so they must be many, or train agree."""
    return clue.role is Role.BOOKKEEPING or at_least >= _SURE or _train_agrees(clue, label)


def _train_agrees(clue: Clue, label: Label) -> bool:
    if clue.train is None or label.train is None or label.kind is Kind.TEXT:
        return False
    fails = _LIMITS[clue.role, label.kind][1]
    both = Label(label.name, label.kind, pl.concat([label.test, label.train]))
    pooled = measure(pl.concat([clue.test, clue.train]), both)
    return pooled.explained >= fails and pooled.at_least >= _SURE


def _telling_gaps(clue: Clue, label: Label, level: float) -> Iterator[Reading]:
    """Rows that are filled in, or left empty, only for one class, be they few."""
    blank, gravest = None, Verdict.FAILED
    if not clue.test.has_nulls():
        counts = clue.test.alias("value").value_counts().sort("count", "value")
        blank, count = counts.row(-1)
        if 2 * count < len(clue.test) or count == len(clue.test):
            return
        # Among names, the usual value is a placeholder. A zero or a category may be honest.
        if as_numbers(clue.test) is not None or 2 * counts.height <= len(clue.test) - count + 4:
            gravest = Verdict.WARNING
    for is_filled in (True, False):
        pocket = clue.test.ne_missing(blank) == is_filled
        inside = label.test.filter(pocket).drop_nulls()
        if inside.is_empty():
            continue
        value = inside.mode().sort()[0]
        hits, share = int((inside == value).sum()), (label.test == value).sum() / label.test.count()
        if not _is_pure(hits, len(inside), share):
            continue
        known, usual = None, share
        if clue.train is not None and label.train is not None:
            known = label.train.filter(clue.train.ne_missing(blank) == is_filled) == value
            usual = max(share, (label.train == value).sum() / max(label.train.count(), 1))
        chance = min(1.0, _chance_of_purity(hits, len(inside), usual, known) * len(label.classes))
        if chance < level / 2:
            state = {
                True: "filled in" if blank is None else f"other than {quoted(blank)}",
                False: "empty" if blank is None else quoted(blank),
            }[is_filled]
            says = (
                f"is {state} in {len(inside):,} rows, and {hits:,} of them have `{label.name}` = "
                f"{quoted(value)}, against {share:.0%} of all rows"
            )
            # That a row is of the class which nearly all rows have is no great secret.
            verdict = gravest if usual <= _USUAL_CLASS else Verdict.WARNING
            yield Reading(clue.name, verdict, says, 2 - share, chance)


def _is_pure(hits: int, rows: int, share: float) -> bool:
    """Next to no exceptions, and far fewer than the class's share of all rows would bring."""
    return 1 - hits / rows <= (1 - _PURE) * min(1, 2 * (1 - share))


def _chance_of_purity(hits: int, rows: int, share: float, in_train: pl.Series | None) -> float:
    """The training rows add to the evidence if they agree, and otherwise raise the bar."""
    if in_train is not None and (known := in_train.count()):
        agreeing = int(in_train.sum())
        if _is_pure(agreeing, known, share):
            hits, rows = hits + agreeing, rows + known
        else:
            share = max(share, stats.beta.isf(0.05, agreeing + 1, known - agreeing))
    return float(stats.binom.sf(hits - 1, rows, share))
