"""Making agents. A refusal is a `ValidationError`, keyed by the field at fault."""

from __future__ import annotations

import shlex
from typing import Any

from django.core.exceptions import ValidationError
from django.core.files import File
from django.db import transaction

from benchmark.sandbox.image_archive import MAX_ARCHIVE_BYTES
from webapp.accounts.models import User
from webapp.core.steps import schedule
from webapp.core.uploads import check_size, stored
from webapp.entries.models import Agent

MAX_ARGUMENT_CHARACTERS = 4000


def submit_agent(
    *,
    owner: User,
    name: str,
    image: File[Any],
    arguments: str = "",
    scaffold: str = "",
    model: str = "",
    source_url: str = "",
) -> Agent:
    """Keep a `docker save` archive, and have it checked. Arguments are split as a shell would."""
    check_size(image, MAX_ARCHIVE_BYTES, field="image")
    try:
        words = shlex.split(arguments)
    except ValueError as error:
        raise ValidationError({"arguments": f"{error}."}) from None
    with stored(image, "images") as stored_name, transaction.atomic():
        agent = Agent.objects.create(
            owner=owner,
            name=name,
            archive=stored_name,
            arguments=words,
            scaffold=scaffold,
            model=model,
            source_url=source_url,
            reason="Waiting for a worker to check the image.",
        )
        schedule(agent)
    return agent
