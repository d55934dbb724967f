"""What the settings for PostgreSQL, Redis and the bucket have in common."""

import base64
import hashlib
import ssl
from importlib.util import find_spec
from urllib.parse import SplitResult, urlsplit

from webapp.home import kept
from webapp.settings import env
from webapp.settings.site import HOME


def require_extra(variable: str, module: str) -> None:
    if find_spec(module) is None:
        raise ValueError(
            f"{env.PREFIX}{variable} needs the package {module}: "
            "run `pip install '.[cluster]'` in Medalboard's folder"
        )


def split_url(url: str) -> SplitResult | None:
    """None unless it is well formed. A bare / ? or # in a password makes a port of its start."""
    try:
        parts = urlsplit(url)
        return parts if parts.port != 0 and not parts.fragment and url == url.strip() else None
    except ValueError:
        return None


def _authority_file(encoded: str) -> str:
    """The libraries want a file, and one line is what an environment carries best."""
    try:
        certificate = ssl.DER_cert_to_PEM_cert(base64.b64decode(encoded, validate=True))
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=certificate)
    except (ValueError, ssl.SSLError):
        raise ValueError(
            "MEDALBOARD_SERVICES_CA must be a certificate on one line: "
            "`openssl x509 -in ca.pem -outform der | openssl base64 -A` prints it"
        ) from None
    path = HOME / f"services-ca-{hashlib.sha256(encoded.encode()).hexdigest()[:12]}.pem"
    kept(path, lambda: certificate)
    return str(path)


# The private authority that signed their certificates, if one did.
SERVICES_CA = env.text("SERVICES_CA")
SERVICES_CA_FILE = _authority_file(SERVICES_CA) if SERVICES_CA else ""
