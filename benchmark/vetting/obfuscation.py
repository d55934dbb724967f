"""The names in an obfuscated description that give its source away."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

from benchmark.vetting.vocabulary import ORDINARY_WORDS

MAX_CHARACTERS = 1_000_000
MAX_GIVEAWAYS = 50
_MAX_NAME_CHARACTERS = 100
_MAX_TITLE_WORDS = 40
_EVERYDAY_USES = 3  # a word that the original writes in lower case this often is the task's own

# Every repeat is bounded or cannot fail, so that no text makes a search slow.
_WORD = re.compile(r"[^\W_]+")
_HOSTS = re.compile(
    r"kaggle\w*|\b(?:mle-?bench|drivendata|zindi|aicrowd|codalab|codabench)\b", re.IGNORECASE
)
_LINKS = re.compile(
    r"(?:https?://|\bwww\.|\bdoi: ?|\barxiv: ?|\b10\.\d{4,9}/)[^\s<>()\[\]\"'`]+"
    r"|(?<![\w.@+-])[\w.@+-]{1,100}\.(?:com|org|net|edu|gov|io|ai)\b(?:/[^\s<>()\[\]\"'`]*)?",
    re.IGNORECASE,
)
_CITATIONS = re.compile(
    r"\b[A-Z][\w'-]{1,40}(?: et al\b\.?|\.? \((?:19|20)\d\d\))"
    r"|@(?:misc|article|inproceedings)\{[\w:-]{0,80}"
)
_CODE = re.compile(r"```(?:[^`]|`(?!``))*+(?:```)?|`[^`\n]{1,200}`")
_FIELD = re.compile(
    r"^[ \t]{0,12}[-*+|] {0,4}\*{0,2}([\w.]{1,80})\*{0,2} {0,4}[-–:|]", re.MULTILINE
)
_HEADING = re.compile(r"^#.*", re.MULTILINE)
_MID_SENTENCE = re.compile(r"(?<=[\w,;]) [*_\[(\"“]{0,3}(?=([^\W_]+))")


def giveaways(obfuscated: str, *, competition_id: str, title: str, original: str = "") -> list[str]:
    """Each name once, as the description writes it, in the order of the text.

    Without the `original`, proper names outside the title are not found.
    """
    if max(len(obfuscated), len(original)) > MAX_CHARACTERS:
        raise ValueError(f"A description may have at most {MAX_CHARACTERS:,} characters.")
    patterns = (_LINKS, _HOSTS, _CITATIONS, *_phrases(competition_id), *_phrases(title))
    spans = [match.span() for pattern in patterns for match in pattern.finditer(obfuscated)]
    spans += _names(obfuscated, f"{competition_id} {title}", original)
    found: dict[str, str] = {}
    for start, end in _merged(spans, obfuscated):
        name = " ".join(obfuscated[start:end].split()).rstrip(",;:.")[:_MAX_NAME_CHARACTERS]
        found.setdefault(name.casefold(), name)
    return list(found.values())[:MAX_GIVEAWAYS]


def _phrases(name: str) -> Iterator[re.Pattern[str]]:
    """The whole name, and each two telling words that stand side by side in it."""
    words = _WORD.findall(name)[:_MAX_TITLE_WORDS]
    pairs = [pair for pair in pairwise(words) if all(_is_telling(word) for word in pair)]
    for phrase in (words, *pairs):
        if len(phrase) > 1:
            joined = r"[\W_]{0,3}".join(map(re.escape, phrase))
            yield re.compile(rf"(?<![^\W_]){joined}(?![^\W_])", re.IGNORECASE)


def _names(obfuscated: str, title: str, original: str) -> Iterator[tuple[int, int]]:
    """Single words: the title's, and those that the original capitalises within a sentence."""
    prose = _LINKS.sub(" ", _CODE.sub(" ", original))
    lower_uses = Counter(word for word in _WORD.findall(prose) if word.islower())
    stem_uses = Counter(_stem(word) for word in lower_uses.elements())
    proper = {
        word
        for word in _MID_SENTENCE.findall(_HEADING.sub("", prose))
        if word[0].isupper() and word.lower() not in lower_uses
    }
    titled = {word.lower() for word in _WORD.findall(title)}
    fields = " ".join([*_CODE.findall(obfuscated), *_FIELD.findall(obfuscated)])
    columns = set(re.findall(r"\w+", fields))
    for match in re.finditer(r"\w+", obfuscated):
        word = match[0].strip("_")
        is_named = word in proper or (
            word.lower() in titled and stem_uses[_stem(word)] < _EVERYDAY_USES
        )
        # A column has to keep its name, unless the title's own capitals betray it.
        is_column = word in columns and not (word in proper and word.lower() in titled)
        if is_named and not is_column and _is_telling(word):
            start = match.start() + match[0].index(word)
            yield start, start + len(word)


def _stem(word: str) -> str:
    return word.lower().removesuffix("s").removesuffix("ing")


def _is_telling(word: str) -> bool:
    lower = word.lower()
    if set(lower) <= set("ymdhs"):  # a date's format
        return False
    forms = {lower, lower.removesuffix("s")}
    return len(word) > 2 and not word.isdigit() and not forms & ORDINARY_WORDS


def _merged(spans: list[tuple[int, int]], text: str) -> list[tuple[int, int]]:
    """Overlapping spans as one, and likewise the capitalised words of one name."""
    merged: list[tuple[int, int]] = []
    for start, end in sorted(spans):
        first, last = merged[-1] if merged else (0, -2)
        continues = start == last + 1 and text[last] == " " and text[start].isupper()
        if start < last or (continues and text[first].isupper()):
            merged[-1] = first, max(last, end)
        else:
            merged.append((start, end))
    return merged
