"""Small archives made by hand."""

import hashlib
import io
import json
import tarfile
import zipfile


def tar_of(files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


def zip_of(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


LAYER = tar_of({"hello": b"world"})


def image_archive(*, layer=LAYER, listed_layer=LAYER, images=1, tags=(), **config):
    """In the layout that `docker save` has used since version 25."""
    diff_id = f"sha256:{hashlib.sha256(listed_layer).hexdigest()}"
    rootfs = {"type": "layers", "diff_ids": [diff_id]}
    config = {"os": "linux", "architecture": "amd64", "rootfs": rootfs, **config}
    manifest = {"Config": "blobs/sha256/c", "RepoTags": tags, "Layers": ["blobs/sha256/l"]}
    return tar_of(
        {
            "blobs/sha256/c": json.dumps(config).encode(),
            "blobs/sha256/l": layer,
            "manifest.json": json.dumps([manifest] * images).encode(),
        }
    )


def grading_report(competition_id):
    result = {"score": 0.5, "submission_exists": True, "valid_submission": True}
    reports = [{"competition_id": competition_id, **result}]
    return json.dumps({"competition_reports": reports}).encode()
