import subprocess
import sys
import time

from tests.site import Site
from webapp.core.storage import scratch

SHARE = "from webapp.core.storage.scratch import share_scratch; share_scratch(clear_if_alone=True)"


def test_a_start_clears_the_scratch_folder_only_when_nothing_else_runs(tmp_path):
    site = Site(tmp_path / "home", DJANGO_SETTINGS_MODULE="webapp.settings")
    start = [sys.executable, "-c", SHARE]
    become = f"{SHARE}; import os; os.execvp('sh', ['sh', '-c', 'echo; read line'])"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", become], env=site.environment, **pipes) as service:
        service.stdout.readline()
        upload = site.home / "tmp" / "upload"
        upload.touch()
        subprocess.run(start, env=site.environment, check=True)
        assert upload.exists()
        service.kill()
    subprocess.run(start, env=site.environment, check=True)
    assert not upload.exists()


def test_a_running_site_clears_only_what_has_not_changed_for_a_day(settings, tmp_path, monkeypatch):
    settings.SCRATCH_DIR = folder = tmp_path / "tmp"
    for path in (folder / "abandoned/file", folder / "in-use/deep/file", tmp_path / "data/file"):
        path.parent.mkdir(parents=True)
        path.touch()
    (folder / "link").symlink_to(tmp_path / "data")
    time.sleep(0.05)
    between = time.time()
    time.sleep(0.05)
    (folder / "in-use/deep/file").write_text("more")

    monkeypatch.setattr(time, "time", lambda: between + scratch.ABANDONED_SECONDS)
    scratch.clear_abandoned_scratch()
    assert [path.name for path in folder.iterdir()] == ["in-use"]
    assert (tmp_path / "data/file").exists()
