"""A competition's public files as responses, for pages and the API, where its licence allows."""

import io
from pathlib import Path

from django.http import FileResponse, Http404, StreamingHttpResponse

from benchmark.tar_streams import folder_as_tar
from webapp.competitions.models import DESCRIPTION_FILE, CompetitionVersion
from webapp.competitions.selectors import downloadable_files


def public_file(version: CompetitionVersion, name: str) -> FileResponse:
    path = _offered(version).get(name)
    if path is None:
        raise Http404("This competition offers no such file.")
    content = _replaced_files(version).get(path)
    file = path.open("rb") if content is None else io.BytesIO(content)
    return FileResponse(file, as_attachment=True, filename=name)


def public_data(version: CompetitionVersion) -> StreamingHttpResponse:
    _offered(version)
    headers = {"Content-Disposition": f'attachment; filename="{version.competition_id}.tar"'}
    blocks = folder_as_tar(
        version.data.public_dir, name=version.competition_id, replaced=_replaced_files(version)
    )
    return StreamingHttpResponse(blocks, content_type="application/x-tar", headers=headers)


def _offered(version: CompetitionVersion) -> dict[str, Path]:
    if files := downloadable_files(version):
        return files
    source = version.competition.source_url
    advice = f" Its source is {source}" if source else ""
    raise Http404(f"This site does not offer the data of {version} for download.{advice}")


def _replaced_files(version: CompetitionVersion) -> dict[Path, bytes]:
    text = version.data.covering_description
    return {version.data.public_dir / DESCRIPTION_FILE: text.encode()} if text else {}
