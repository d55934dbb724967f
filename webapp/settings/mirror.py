"""This host's part of the mirror of weights and packages. The site's rules are in the database."""

from benchmark.sandbox.mirror_rules import DEFAULT_CACHE_GB
from graders.units import GIB
from webapp.settings import env
from webapp.settings.site import HOME

MIRROR_DIR = HOME / "mirror"
MIRROR_CACHE_BYTES = env.number("MIRROR_CACHE_GB", DEFAULT_CACHE_GB, least=1) * GIB
MIRROR_HUB_TOKEN = env.text("MIRROR_HUB_TOKEN").strip()
if not (MIRROR_HUB_TOKEN.isascii() and MIRROR_HUB_TOKEN.isprintable()):
    raise ValueError("MEDALBOARD_MIRROR_HUB_TOKEN has a character that no token has")
# Django's debug page hides only what is named like a secret.
MIRROR_INDEX_SECRET = env.text("MIRROR_INDEX_LOGIN")
if MIRROR_INDEX_SECRET and ":" not in MIRROR_INDEX_SECRET:
    raise ValueError("MEDALBOARD_MIRROR_INDEX_LOGIN must be like USER:PASSWORD")
