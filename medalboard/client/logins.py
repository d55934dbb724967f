"""Which site to talk to, and with which token."""

import json
import os
import re
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from tempfile import NamedTemporaryFile

from medalboard.client.addresses import site_address
from medalboard.errors import Refused
from medalboard.folders import config_folder
from medalboard.terminal import note

URL_VARIABLE = "MEDALBOARD_URL"
TOKEN_VARIABLE = "MEDALBOARD_TOKEN"
MAX_TOKEN_CHARACTERS = 500


@dataclass(frozen=True)
class Login:
    site: str
    token: str = field(default="", repr=False)  # empty for a visitor
    ca_file: str = ""


def logins_file() -> Path:
    return config_folder() / "logins.json"


def chosen_login(site: str | None = None) -> Login:
    """For the site given, or else the variable's, or else the one last logged in to."""
    saved = saved_logins()
    named = os.environ.get(URL_VARIABLE, "").strip()
    if not (site or named or saved):
        raise Refused(
            f"No site is chosen. Run `medalboard login URL`, give --site, or set {URL_VARIABLE}."
        )
    address = site_address(site or named or next(reversed(saved)))
    login = saved.get(address, Login(address))
    if token := os.environ.get(TOKEN_VARIABLE, "").strip():
        if named and site_address(named) == address:
            return replace(login, token=checked_token(token))
        note(f"{TOKEN_VARIABLE} is not used: it goes only to the site that {URL_VARIABLE} names.")
    return login


def checked_token(text: str) -> str:
    if not re.fullmatch(rf"[!-~]{{1,{MAX_TOKEN_CHARACTERS}}}", text):
        raise Refused("That is no token: one is a single word, which begins with mb_.")
    return text


def saved_logins() -> dict[str, Login]:
    """By site, the latest last."""
    path = logins_file()
    try:
        logins = [Login(**each) for each in json.loads(path.read_bytes())["logins"]]
        if not all(isinstance(value, str) for each in logins for value in vars(each).values()):
            raise TypeError("not text")
    except FileNotFoundError:
        return {}
    except (KeyError, RecursionError, TypeError, ValueError):
        raise Refused(f"{path} is damaged. Delete it, and run `medalboard login`.") from None
    return {each.site: each for each in logins}


def save_login(login: Login) -> None:
    _write([*_others(login.site), login])


def forget_login(site: str) -> None:
    _write(_others(site))


def _others(site: str) -> list[Login]:
    return [each for each in saved_logins().values() if each.site != site]


def _write(logins: list[Login]) -> None:
    path = logins_file()
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with NamedTemporaryFile("w", dir=path.parent, delete=False) as draft:  # for its owner alone
        json.dump({"logins": [asdict(each) for each in logins]}, draft, indent=2)
    Path(draft.name).replace(path)
