import argparse
import sys
from urllib.parse import urlsplit

from medalboard.commands import Commands
from medalboard.env_files import as_line
from medalboard.errors import Refused


def register(commands: Commands) -> None:
    parser = commands.add_parser(
        "worker-env", help="print the secret file with which a GPU host joins this site"
    )
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> int:
    from django.conf import settings

    from medalboard.site import read_settings

    read_settings()
    if not settings.HAS_SHARED_SERVICES:
        raise Refused(
            "Other hosts can join only a site that has PostgreSQL, Redis and a bucket: set "
            "MEDALBOARD_DATABASE_URL, MEDALBOARD_REDIS_URL and MEDALBOARD_S3_BUCKET."
        )
    lines = [as_line(f"MEDALBOARD_{name}", each) for name, each in settings.WORKER_SECRETS.items()]
    print("# For `medalboard worker --env-file`. It opens all of the site's data: keep it secret.")
    print(*lines, sep="\n")
    for name in ("DATABASE_URL", "REDIS_URL", "S3_ENDPOINT"):
        url = settings.WORKER_SECRETS.get(name)
        if url and urlsplit(url).hostname in (None, "localhost", "127.0.0.1", "::1"):
            print(f"Warning: no other host can reach this MEDALBOARD_{name}.", file=sys.stderr)
    return 0
