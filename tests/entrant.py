"""Someone at a terminal on a machine of their own, with the `medalboard` command and no site."""

import json
import os
import signal
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests import needs
from tests.site import wait_for


@dataclass
class Started:
    process: subprocess.Popen
    out: Path
    err: Path

    def wait_to_see(self, text):
        def seen():
            has_ended = self.process.poll() is not None
            printed = self.out.read_text() + self.err.read_text()
            assert text in printed or not has_ended, printed
            return text in printed

        wait_for(seen, repr(text))


class Entrant:
    def __init__(self, folder, **variables):
        self.folder = folder
        folder.mkdir(exist_ok=True)
        theirs = ("MEDALBOARD_", "DJANGO_", "XDG_", "OPENAI_", "ANTHROPIC_")
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(theirs)}
        self.home = folder / "home"
        own = {"HOME": str(self.home), "PYTHONPATH": str(needs.REPOSITORY)}
        self.environment = {**inherited, **own, **variables}

    def command(self, *arguments):
        return [sys.executable, "-m", "medalboard", *map(str, arguments)]

    def __call__(self, *arguments, status=0, stdin="", **variables):
        done = subprocess.run(
            self.command(*arguments),
            env=self.environment | variables,
            cwd=self.folder,
            input=stdin,
            capture_output=True,
            text=True,
            timeout=600,
        )
        assert done.returncode == status, done.stdout + done.stderr
        assert "Traceback" not in done.stderr, done.stderr
        return done

    def json(self, *arguments, **options):
        cut = arguments.index("--") if "--" in arguments else len(arguments)
        return json.loads(self(*arguments[:cut], "--json", *arguments[cut:], **options).stdout)

    @contextmanager
    def start(self, *arguments):
        out, err = (self.folder / f"{arguments[0]}.{name}" for name in ("out", "err"))
        with out.open("w") as stdout, err.open("w") as stderr:
            process = subprocess.Popen(
                self.command(*arguments),
                env=self.environment,
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
                # A suite that runs in a shell's background would pass on its deafness to Ctrl-C.
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )
        try:
            yield Started(process, out, err)
        finally:
            process.terminate()
            process.wait(120)
        assert "Traceback" not in err.read_text(), err.read_text()
