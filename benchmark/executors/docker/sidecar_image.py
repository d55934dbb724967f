"""The sidecar's image, assembled from this host's own Python so that nothing has to be pulled."""

import hashlib
import json
import re
import subprocess
import sys
import tarfile
import threading
from functools import cache
from pathlib import Path
from tempfile import NamedTemporaryFile

import docker

from benchmark.sandbox.contract import GIVEN_FILES
from benchmark.sandbox.errors import SandboxFault
from benchmark.sandbox.sidecar import protocol

REPOSITORY = "medalboard.invalid/sidecar"
PROGRAM = Path(protocol.__file__).parent
PYTHON = Path(sys.executable).resolve()
COMMAND = [str(PYTHON), "-S", "-B", "-m", "sidecar"]
# Imports the program as the container will, then lists the module files that this took.
LIST_MODULES = """
import sys
sys.path.append(sys.argv[1])
import encodings.ascii, encodings.idna, encodings.utf_8, json, runpy, sidecar.__main__
files = [getattr(module, "__file__", None) for module in list(sys.modules.values())]
print(json.dumps({"files": [file for file in files if file], "path": sys.path[:-1]}))
"""

_building = threading.Lock()


def ensure_built(client: docker.DockerClient, *, scratch: Path) -> str:
    """The image's tag, which changes whenever one of its files does."""
    files, environment, fingerprint = _contents()
    with _building:
        if not client.api.images(f"{REPOSITORY}:{fingerprint}", quiet=True):
            with NamedTemporaryFile(dir=scratch) as file:
                _write_tar(Path(file.name), files)
                changes = [f"ENV {name}={json.dumps(value)}" for name, value in environment.items()]
                client.api.import_image_from_file(file.name, REPOSITORY, fingerprint, changes)
    return f"{REPOSITORY}:{fingerprint}"


@cache
def _contents() -> tuple[dict[str, Path], dict[str, str], str]:
    listing = json.loads(_output(PYTHON, "-I", "-S", "-B", "-c", LIST_MODULES, PROGRAM.parent))
    modules = [Path(file) for file in listing["files"] if Path(file).parent != PROGRAM]
    binaries = [PYTHON, *(module for module in modules if module.suffix == ".so")]
    linked = re.findall(r"(/.*) \(0x", _output("ldd", *binaries))
    libraries = sorted({Path(name.rpartition(" => ")[2]) for name in linked})
    # glibc loads libgcc_s by hand when a thread ends, so ldd does not list it.
    libraries += [lib.with_name("libgcc_s.so.1") for lib in libraries if lib.name == "libc.so.6"]

    placed = {_plain(path): path for path in [PYTHON, *modules, *libraries] if path.is_file()}
    placed |= {f"/app/sidecar/{path.name}": path for path in PROGRAM.glob("*.py")}
    placed |= {f"{protocol.GIVEN}/{path.name}": path for path in GIVEN_FILES.iterdir()}
    environment = {
        "PYTHONPATH": ":".join(["/app", *(_plain(Path(folder)) for folder in listing["path"])]),
        "LD_LIBRARY_PATH": ":".join(sorted({_plain(library.parent) for library in libraries})),
        "PYTHONUTF8": "1",
    }
    digest = hashlib.sha256(json.dumps(environment).encode())
    for name, path in sorted(placed.items()):
        digest.update(name.encode() + path.read_bytes())
    return placed, environment, digest.hexdigest()[:16]


def _plain(path: Path) -> str:
    """The path without `..`, links left as they are: programs look for the link's name."""
    return str(path.parent.resolve() / path.name if ".." in path.parts else path)


def _output(*command: str | Path) -> str:
    try:
        return subprocess.run(command, capture_output=True, text=True, check=False).stdout
    except OSError as error:
        raise SandboxFault(f"The sidecar image needs {command[0]}: {error.strerror}.") from error


def _write_tar(target: Path, files: dict[str, Path]) -> None:
    with tarfile.open(target, "w") as archive:
        for name, path in sorted(files.items()):
            info = tarfile.TarInfo(name.lstrip("/"))
            info.size = path.stat().st_size
            info.mode = 0o644 if path.suffix in (".py", ".txt") else 0o755
            with path.open("rb") as content:
                archive.addfile(info, content)
