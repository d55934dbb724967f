"""Rules for usernames and teams' names. Boards show either, so none may pass for another."""

import re
import string
import unicodedata
from collections.abc import Iterable
from itertools import chain

from django.core.exceptions import ValidationError

from webapp.accounts.models import Team, User

USERNAME_RULE = "2 to 40 characters: letters a to z, digits, and . _ - after the first."
_USERNAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{1,39}")
_TEAM_PUNCTUATION = " .,_-+&'()@/"
_RESERVED = (
    *("operator", "admin", "administrator", "root", "staff", "reviewer", "moderator", "support"),
    *("system", "official", "baseline", "anonymous", "mlebench", "this site", "just me"),
)
# Cyrillic and Greek letters that are drawn like Latin ones.
_FOREIGN_LOOKALIKES = str.maketrans(
    "АВЕКМНОРСТХУІЈЅаеорсухіјѕԁһӏΑΒΕΖΗΙΚΜΝΟΡΤΥΧαονρικυıɑɡ",
    "ABEKMHOPCTXYIJSaeopcyxijsdhlABEZHIKMNOPTYXaovpikuiag",
)
_LATIN_LOOKALIKES = str.maketrans("01i", "oll")


def check_new_username(name: str) -> None:
    """Check a name that someone chooses at sign-up. Operators may give other names too."""
    if not _USERNAME.fullmatch(name):
        raise ValidationError(f"A username has {USERNAME_RULE}")
    _require_available(name, Team.objects.values_list("name", flat=True))


def check_team_name(name: str, *, of: Team | None = None) -> None:
    if not (_skeleton(name) and all(_is_allowed_in_team_name(character) for character in name)):
        raise ValidationError(
            f"A team's name has letters or digits, and may have spaces and {_TEAM_PUNCTUATION[1:]}"
        )
    others = Team.objects.exclude(pk=of.pk or 0) if of else Team.objects.all()
    _require_available(name, others.values_list("name", flat=True))


def require_unlike_teams(username: str) -> None:
    if _resembles_any(username, Team.objects.values_list("name", flat=True)):
        raise ValidationError("A team has that name, or one that looks like it. Choose another.")


def _require_available(name: str, team_names: Iterable[str]) -> None:
    stem = name.rstrip(string.digits)
    is_reserved = any(_resembles_any(each, _RESERVED) for each in (name, stem, stem.rstrip("sS")))
    if is_reserved or _skeleton("medalboard") in _skeleton(name):
        raise ValidationError("That could pass for this site's own name. Choose another.")
    if _resembles_any(name, chain(team_names, User.objects.values_list("username", flat=True))):
        raise ValidationError(
            "A user or a team has that name, or one that looks like it. Choose another."
        )


def _resembles_any(name: str, others: Iterable[str]) -> bool:
    return _skeleton(name) in map(_skeleton, others)


def _skeleton(name: str) -> str:
    """Reduce a name to how it looks: without case, accents, spacing or look-alike letters."""
    plain = unicodedata.normalize("NFKD", name).translate(_FOREIGN_LOOKALIKES).casefold()
    letters = "".join(c for c in plain if c.isalnum() and not _is_blank(c))
    return letters.translate(_LATIN_LOOKALIKES).replace("rn", "m")


def _is_allowed_in_team_name(character: str) -> bool:
    return character in _TEAM_PUNCTUATION or unicodedata.category(character)[0] in "LMN"


def _is_blank(character: str) -> bool:
    """Hangul's fillers count as letters, but draw nothing."""
    return character in "\u115f\u1160"
