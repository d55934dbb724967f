"""Looking into a run's log, kept files and model calls, as one reader may see them."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpResponse
from django.http.response import HttpResponseBase

from benchmark.kept_files import sizes_by_name
from benchmark.sandbox.masking import mask_secrets
from benchmark.transcripts import Transcript
from webapp.core.refusals import Absent
from webapp.entries.models import Artefact, Run
from webapp.entries.models.pruning import pruned_of
from webapp.entries.reading import Reader
from webapp.submissions.downloads import opened, stored_log


def whole_log(run: Run, reader: Reader) -> HttpResponseBase:
    if run.log:
        return stored_log(run, reader)
    if Artefact.LOG in pruned_of(run):
        raise Absent(run.pruning.sentence)
    return HttpResponse(read_log(run, reader), content_type="text/plain; charset=utf-8")


def read_log(run: Run, reader: Reader, *, last_bytes: int = 0) -> str:
    """The stored log or, until there is one, the tail that the latest attempt has seen."""
    try:
        if run.log:
            with opened(run.log) as file:
                file.seek(max(0, file.size - last_bytes) if last_bytes else 0)
                log = bytes(file.read()).decode(errors="replace")
        else:
            log = latest.log_tail if (latest := run.attempts.last()) else ""
        # Again, since the release that stored it may have known fewer spellings.
        return mask_secrets(log, reader.secrets_to_mask())
    except (Absent, PermissionDenied) as error:  # the rest of the run's page can still be shown
        return str(error)


def kept_sizes(run: Run, reader: Reader) -> dict[str, int]:
    """By name, in order."""
    with opened(run.kept_files) as archive:
        return reader.readable(sizes_by_name(archive))


def size_of_kept(run: Run, name: str, reader: Reader) -> int:
    """A file that the reader may not see is answered as one that is not there."""
    try:
        return kept_sizes(run, reader)[name]
    except KeyError:
        raise Http404("This run kept no such file.") from None


@contextmanager
def masked_transcript(run: Run, reader: Reader) -> Iterator[Transcript]:
    mask = partial(mask_secrets, secrets=reader.secrets_to_mask())
    with opened(run.transcript) as file:
        yield Transcript(file, mask=mask)
