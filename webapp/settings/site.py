"""Where this site keeps its state, its keys, and the names that it answers to."""

import secrets

from webapp.home import create_home, home_path, kept
from webapp.settings import env

HOME = home_path()
create_home(HOME)
SCRATCH_DIR = HOME / "tmp"
# Part of every container's name, so that sites can share an engine.
SITE_KEY = kept(HOME / "site-key", lambda: secrets.token_hex(4))

SECRET_KEY = env.text("SECRET_KEY") or kept(HOME / "secret-key")
# Apart from SECRET_KEY, so that changing that one loses no stored secret.
ENCRYPTION_KEY = env.text("ENCRYPTION_KEY") or kept(HOME / "encryption-key")
DEBUG = env.flag("DEBUG")

PUBLIC_HOSTS = env.items("HOSTS")
if any("/" in host or " " in host for host in PUBLIC_HOSTS):
    raise ValueError("MEDALBOARD_HOSTS must be names like board.example.org, between commas")
LOCAL_HOSTS = ["localhost", "127.0.0.1", "[::1]"]
ALLOWED_HOSTS = [*LOCAL_HOSTS, *PUBLIC_HOSTS]
CSRF_TRUSTED_ORIGINS = [f"https://{host}" for host in PUBLIC_HOSTS]
PROXIES = env.number("PROXIES", 1 if PUBLIC_HOSTS else 0)  # each adds to X-Forwarded-For
LOCAL_PORT = env.number("PORT", 8000)  # for links, where there is no SITE_URL
