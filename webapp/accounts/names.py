"""Boards show a username or a team's name as the author, so none may pass for another."""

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
_FOREIGN_TWINS = str.maketrans(
    "АВЕКМНОРСТХУІЈЅаеорсухіјѕԁһӏΑΒΕΖΗΙΚΜΝΟΡΤΥΧαονρικυıɑɡ",
    "ABEKMHOPCTXYIJSaeopcyxijsdhlABEZHIKMNOPTYXaovpikuiag",
)
_LATIN_TWINS = str.maketrans("01i", "oll")


def check_new_username(name: str) -> None:
    """For a name that someone chooses at sign-up. Operators have a freer hand."""
    if not _USERNAME.fullmatch(name):
        raise ValidationError(f"A username has {USERNAME_RULE}")
    _require_free(name, Team.objects.values_list("name", flat=True))


def check_team_name(name: str, *, of: Team | None = None) -> None:
    if not (_outline(name) and all(_suits_a_team(character) for character in name)):
        raise ValidationError(
            f"A team's name has letters or digits, and may have spaces and {_TEAM_PUNCTUATION[1:]}"
        )
    others = Team.objects.exclude(pk=of.pk or 0) if of else Team.objects.all()
    _require_free(name, others.values_list("name", flat=True))


def require_unlike_teams(username: str) -> None:
    if _is_among(username, Team.objects.values_list("name", flat=True)):
        raise ValidationError("A team has that name, or one that looks like it. Choose another.")


def _require_free(name: str, team_names: Iterable[str]) -> None:
    stem = name.rstrip(string.digits)
    is_reserved = any(_is_among(each, _RESERVED) for each in (name, stem, stem.rstrip("sS")))
    if is_reserved or _outline("medalboard") in _outline(name):
        raise ValidationError("That could pass for this site's own name. Choose another.")
    if _is_among(name, chain(team_names, User.objects.values_list("username", flat=True))):
        raise ValidationError(
            "A user or a team has that name, or one that looks like it. Choose another."
        )


def _is_among(name: str, others: Iterable[str]) -> bool:
    return _outline(name) in map(_outline, others)


def _outline(name: str) -> str:
    """What is left of a name at a glance: no case, accents, spacing or look-alike letters."""
    plain = unicodedata.normalize("NFKD", name).translate(_FOREIGN_TWINS).casefold()
    letters = "".join(c for c in plain if c.isalnum() and not _is_blank(c))
    return letters.translate(_LATIN_TWINS).replace("rn", "m")


def _suits_a_team(character: str) -> bool:
    return character in _TEAM_PUNCTUATION or unicodedata.category(character)[0] in "LMN"


def _is_blank(character: str) -> bool:
    """Hangul's fillers count as letters, but draw nothing."""
    return character in "\u115f\u1160"
