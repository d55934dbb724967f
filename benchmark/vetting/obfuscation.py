"""The names in an obfuscated description that give its source away."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

# Words that name no source, even in a title or with a capital.
_GRAMMAR = """
    about after all also and any are based been before being between both but can could does each
    every first for from has have how into its last may more most must new next not note now off
    one only other our out over please same second see should some such than that the their them
    then there these they this those three through two under use using very via was were what when
    where whether which while who why will with within without would yes you your
"""
_TASKS = """
    analysis answer audio binary category challenge class classification classifier classify code
    column competition data dataset description detect detecting detection edition estimate
    estimation evaluation example explore extraction false feature field file forecast forecasting
    format identification identify identifying image input label language learning machine metric
    model modeling modelling multi multiclass multilabel name natural none null number object output
    overview part predict predicting prediction probability problem processing question recognition
    regression row sample score scoring segmentation series set submission synthetic table tabular
    target task test text time train training true type understanding validation value version video
"""
_METHODS = """
    absolute accuracy area auc auroc average bayes bayesian boolean cartesian characteristic
    coefficient cohen correlation curve dice distance divergence entropy error euclidean gaussian
    gini hausdorff intersection iou jaccard kappa kendall kullback laplace leibler levenshtein
    likelihood log logarithmic loss mae map matthews mcc mean median mse operating pearson precision
    quadratic rank recall receiver rmse rmsle roc root spearman square squared union weighted
"""
_FORMATS = """
    api ascii cpu csv dicom english gpu html jpeg jpg json nan numpy pandas parquet png python
    pytorch rgb rle sql tensorflow tiff tsv unicode unix url utc utf wav xml zip
"""
_CALENDAR = """
    monday tuesday wednesday thursday friday saturday sunday january february march april june july
    august september october november december jan feb mar apr jun jul aug sep oct nov dec
"""

_ORDINARY_WORDS = frozenset((_GRAMMAR + _TASKS + _METHODS + _FORMATS + _CALENDAR).split())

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
    """List each revealing name once, as the description writes it, in the order of the text.

    Without the `original`, proper names outside the title are not found.
    """
    if max(len(obfuscated), len(original)) > MAX_CHARACTERS:
        raise ValueError(f"A description may have at most {MAX_CHARACTERS:,} characters.")
    patterns = (
        _LINKS,
        _HOSTS,
        _CITATIONS,
        *_phrase_patterns(competition_id),
        *_phrase_patterns(title),
    )
    spans = [match.span() for pattern in patterns for match in pattern.finditer(obfuscated)]
    spans += _find_names(obfuscated, f"{competition_id} {title}", original)
    found: dict[str, str] = {}
    for start, end in _merge_spans(spans, obfuscated):
        name = " ".join(obfuscated[start:end].split()).rstrip(",;:.")[:_MAX_NAME_CHARACTERS]
        found.setdefault(name.casefold(), name)
    return list(found.values())[:MAX_GIVEAWAYS]


def _phrase_patterns(name: str) -> Iterator[re.Pattern[str]]:
    """Match the whole name, and each pair of adjacent distinctive words in it."""
    words = _WORD.findall(name)[:_MAX_TITLE_WORDS]
    pairs = [pair for pair in pairwise(words) if all(_is_distinctive(word) for word in pair)]
    for phrase in (words, *pairs):
        if len(phrase) > 1:
            joined = r"[\W_]{0,3}".join(map(re.escape, phrase))
            yield re.compile(rf"(?<![^\W_]){joined}(?![^\W_])", re.IGNORECASE)


def _find_names(obfuscated: str, title: str, original: str) -> Iterator[tuple[int, int]]:
    """Find the title's words, and those that the original capitalises within a sentence."""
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
        if is_named and not is_column and _is_distinctive(word):
            start = match.start() + match[0].index(word)
            yield start, start + len(word)


def _stem(word: str) -> str:
    return word.lower().removesuffix("s").removesuffix("ing")


def _is_distinctive(word: str) -> bool:
    lower = word.lower()
    if set(lower) <= set("ymdhs"):  # a date's format
        return False
    forms = {lower, lower.removesuffix("s")}
    return len(word) > 2 and not word.isdigit() and not forms & _ORDINARY_WORDS


def _merge_spans(spans: list[tuple[int, int]], text: str) -> list[tuple[int, int]]:
    """Join overlapping spans, and the capitalised words of one name."""
    merged: list[tuple[int, int]] = []
    for start, end in sorted(spans):
        first, last = merged[-1] if merged else (0, -2)
        continues = start == last + 1 and text[last] == " " and text[start].isupper()
        if start < last or (continues and text[first].isupper()):
            merged[-1] = first, max(last, end)
        else:
            merged.append((start, end))
    return merged
