"""Looking into a run's log, kept files and model calls, as one reader may see them."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from django.http import Http404, HttpResponse
from django.http.response import HttpResponseBase

from benchmark.kept_files import sizes_by_name
from benchmark.sandbox.masking import mask_secrets
from benchmark.transcripts import Transcript
from webapp.core.refusals import Absent
from webapp.entries.downloads import opened, stored_log
from webapp.entries.models import Run
from webapp.entries.reading import Reader
from webapp.entries.selectors import read_log
from webapp.operations.models import Artefact, pruned_of


def whole_log(run: Run) -> HttpResponseBase:
    if run.log:
        return stored_log(run)
    if Artefact.LOG in pruned_of(run):
        raise Absent(run.pruning.sentence)
    return HttpResponse(read_log(run), content_type="text/plain; charset=utf-8")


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
