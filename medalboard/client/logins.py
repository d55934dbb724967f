"""Site addresses and saved logins: which site to talk to, and with which token."""

import ipaddress
import json
import os
import re
import ssl
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from tempfile import NamedTemporaryFile
from urllib.parse import urlsplit

from medalboard.errors import Refused
from medalboard.folders import config_folder
from medalboard.terminal import print_stderr

API_PATH = "/api/v1"
DEFAULT_PORTS = {"http": 80, "https": 443}
URL_VARIABLE = "MEDALBOARD_URL"
TOKEN_VARIABLE = "MEDALBOARD_TOKEN"
MAX_TOKEN_CHARACTERS = 500


def normalize_address(text: str) -> str:
    """Give a site's address one spelling, since a token belongs to exactly one address.

    The default scheme is HTTPS, or HTTP on loopback, which is what `medalboard serve` speaks.
    """
    text = text.strip()
    try:
        if "://" not in text:
            text = f"{'http' if is_loopback(f'//{text}') else 'https'}://{text}"
        parts = urlsplit(text)
        port = "" if parts.port in (None, DEFAULT_PORTS[parts.scheme]) else f":{parts.port}"
        host = (parts.hostname or "").encode("idna").decode()
        path = parts.path.rstrip("/").removesuffix(API_PATH)
        is_plain = re.fullmatch(r"[\w.:-]{1,253}(/[\w.~%-]+)*", host + path, re.ASCII)
        if not (is_plain and host) or "@" in parts.netloc or parts.query:
            raise ValueError("not a site's address")
    except (KeyError, ValueError):  # the text is not repeated: it may hold a password
        raise Refused("A site's address is like https://board.example.org.") from None
    return f"{parts.scheme}://{f'[{host}]' if ':' in host else host}{port}{path}"


def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def is_site_url(url: str, site: str) -> bool:
    """Compare by prefix, so that no two URL parsers can disagree about the host."""
    return url.startswith(f"{site}/")


@dataclass(frozen=True)
class Login:
    site: str
    token: str = field(default="", repr=False)  # empty for a visitor
    ca_file: str = ""


def logins_file() -> Path:
    return config_folder() / "logins.json"


def select_login(site: str | None = None) -> Login:
    """The login for the given site, or else for MEDALBOARD_URL, or else the latest one."""
    saved = read_logins()
    named = os.environ.get(URL_VARIABLE, "").strip()
    if not (site or named or saved):
        raise Refused(
            f"No site is chosen. Run `medalboard login URL`, give --site, or set {URL_VARIABLE}."
        )
    address = normalize_address(site or named or next(reversed(saved)))
    login = saved.get(address, Login(address))
    if token := os.environ.get(TOKEN_VARIABLE, "").strip():
        if named and normalize_address(named) == address:
            return replace(login, token=validate_token(token))
        print_stderr(
            f"{TOKEN_VARIABLE} is not used: it goes only to the site that {URL_VARIABLE} names."
        )
    return login


def validate_token(text: str) -> str:
    if not re.fullmatch(rf"[!-~]{{1,{MAX_TOKEN_CHARACTERS}}}", text):
        raise Refused("That is no token: one is a single word, which begins with mb_.")
    return text


def validate_ca_file(path: Path | str) -> str:
    if not path:
        return ""
    try:
        ssl.create_default_context(cafile=path)
    except OSError:
        raise Refused(f"{path} is not a readable PEM certificate. Give --ca-file one.") from None
    return str(Path(path).absolute())


def read_logins() -> dict[str, Login]:
    """The saved logins by site, from the oldest to the latest."""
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
    _write_logins([*_other_logins(login.site), login])


def forget_login(site: str) -> None:
    _write_logins(_other_logins(site))


def _other_logins(site: str) -> list[Login]:
    return [each for each in read_logins().values() if each.site != site]


def _write_logins(logins: list[Login]) -> None:
    path = logins_file()
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with NamedTemporaryFile(
        "w", dir=path.parent, delete=False
    ) as temporary:  # only its owner can read it
        json.dump({"logins": [asdict(each) for each in logins]}, temporary, indent=2)
    Path(temporary.name).replace(path)
