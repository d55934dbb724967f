"""What an agent is given, in a real engine."""

import json
import os
import zipfile
from dataclasses import replace
from pathlib import Path

import pytest
import tiktoken
import tiktoken.load

from benchmark.executors.base import smoke_run
from benchmark.sandbox import contract, tiktoken_cache
from benchmark.sandbox.access import Network
from benchmark.sandbox.errors import BadImage
from benchmark.sandbox.job import Job
from benchmark.sandbox.workspace import Workspace
from tests import images
from tests.benchmark.sandbox.conftest import LIMITS
from tests.github_server import GitHubServer

VALIDATE = """
/home/validate_submission.sh /home/data/sample_submission.csv
echo 'id,colour' >/home/short.csv; echo '1,red' >>/home/short.csv
/home/validate_submission.sh /home/short.csv
"""


def test_the_environment_arguments_and_working_folder(run):
    result = run(
        'env; echo "args=$1|$2"; echo "cwd=$(pwd)"; echo "ids=$(id -u):$(id -g)"',
        dockerfile='ENV OWN=kept SEED=99\nENTRYPOINT ["false"]\nCMD ["ignored"]',
        arguments=("--model", "two words; $(id)"),
    )
    assert set(result.artifacts.log.text.splitlines()) >= {
        "COMPETITION_ID=colours",
        "SEED=7",
        "TIME_LIMIT_SECS=120",
        "MEDALBOARD_NETWORK=offline",
        "STEP_LIMIT=500",
        "AGENT_DIR=/home/agent",
        "CODE_DIR=/home/code",
        "LOGS_DIR=/home/logs",
        "SUBMISSION_DIR=/home/submission",
        "OWN=kept",
        "args=--model|two words; $(id)",
        "cwd=/home",
        "ids=1000:1000",
    }


def test_without_a_start_script_the_images_own_command_runs_in_its_own_folder(run):
    lines = 'RUN rm -r /home\nWORKDIR /opt/x\nENTRYPOINT ["sh", "-c"]\nCMD ["pwd; ls /home/data"]'
    assert (
        run("", dockerfile=lines).artifacts.log.text
        == "/opt/x\ndescription.md\nsample_submission.csv\n"
    )


@pytest.mark.parametrize(("ids", "expected"), [("1234:4321", "1234:4321"), ("0:0", "1000:1000")])
def test_the_images_nonroot_user_is_used_unless_it_is_root(run, ids, expected):
    lines = f"RUN echo 'nonroot:x:{ids}::/home/nonroot:/bin/sh' >>/etc/passwd\nUSER root"
    assert run('echo "$(id -u):$(id -g)"', dockerfile=lines).artifacts.log.text.strip() == expected


def test_all_of_home_is_writable_but_the_data(run):
    script = """
    for f in new agent/new agent/locked/file instructions.txt logs/a code/a submission/a data/new \
        data/description.md; do
        (echo x >>/home/$f) 2>/dev/null || echo "refused $f"
    done
    sed -i 's/offline/edited/' /home/instructions.txt && grep -c edited /home/instructions.txt
    """
    lines = "RUN cd /home/agent && mkdir locked && touch locked/file && chmod -R 500 locked"
    assert (
        run(script, dockerfile=lines).artifacts.log.text
        == "refused data/new\nrefused data/description.md\n1\n"
    )


@pytest.mark.parametrize(
    ("base", "without"),
    [
        ("busybox", ""),
        ("busybox", "/bin/nc"),
        ("python", ""),
        ("python", "/usr/bin/curl"),
        ("python", "/usr/bin/curl /usr/bin/python3"),
    ],
)
def test_the_validator_answers_whichever_client_the_image_has(engine, run, base, without):
    base = getattr(images, f"{base}_base")(engine)
    # Busybox's shell finds its applets without their links, so the script is told instead.
    hide = "".join(
        f"sed -i 's/has {path.rpartition('/')[2]};/false;/' /home/validate_submission.sh\n"
        for path in without.split()
    )
    valid, invalid = map(
        json.loads, run(hide + VALIDATE, base=base).artifacts.log.text.splitlines()
    )
    assert valid == {"result": "Submission is valid."}
    assert invalid["result"].startswith("Submission invalid! 1 id")


def test_an_image_with_bash_starts_in_bash_and_can_use_upstreams_calls(engine, run):
    script = """
    [[ -n $BASH_VERSION ]] && curl -fs http://localhost:5000/health
    curl -s -X POST -F file=@/home/data/sample_submission.csv http://localhost:5000/validate
    """
    result = run(script, base=images.python_base(engine))
    assert (
        result.artifacts.log.text == '{"status": "running"}\n{"result": "Submission is valid."}\n'
    )


@pytest.mark.parametrize(
    "dockerfile",
    [
        'RUN rm /home/agent/start.sh\nCMD ["/no/such/program"]',
        'RUN mv /home/agent/start.sh /junk\nCMD ["/junk"]',
        "RUN rm /home/agent/start.sh\nENTRYPOINT []\nCMD []",
        "RUN touch /home/data",
        'RUN rm -r /home && touch /home\nCMD ["true"]',
    ],
)
def test_the_smoke_run_rejects_an_image_that_cannot_start(sandbox, make_job, gateway, dockerfile):
    with pytest.raises(BadImage) as refusal:
        smoke_run(sandbox, make_job("not a program", dockerfile=dockerfile))
    assert "/tmp/" not in str(refusal.value)


PLAIN = "RUN echo own >/home/instructions.txt"
BOTH = f"{PLAIN} && echo own, obfuscated >/home/instructions_obfuscated.txt"
LINKED_TO_PLAIN = f"{PLAIN} && ln -s instructions.txt /home/instructions_obfuscated.txt"
OBFUSCATED = {"obfuscated_description": "Label each row."}


@pytest.mark.parametrize(
    ("dockerfile", "changes", "text", "source"),
    [
        (BOTH, {}, "own", "image"),
        ("RUN echo own >/prompt && ln -s /prompt /home/instructions.txt", {}, "own", "image"),
        (BOTH, OBFUSCATED, "own, obfuscated", "image"),
        (PLAIN, OBFUSCATED, "theirs", "upstream"),
        (LINKED_TO_PLAIN, OBFUSCATED, "theirs", "upstream"),
        (BOTH, {"keeps_own_instructions": False}, "theirs", "upstream"),
        ("RUN mkdir /home/instructions.txt", {}, "theirs", "upstream"),
    ],
)
def test_an_image_keeps_its_instructions_unless_they_would_undo_obfuscation(
    executor, sandbox, make_job, finish, dockerfile, changes, text, source
):
    job = make_job("cat /home/instructions.txt", dockerfile=dockerfile)
    job = replace(job, upstream_instructions="theirs\n", **changes)
    assert finish(job).artifacts.log.text == f"{text}\n"
    assert contract.instructions_source(job, Workspace(executor.root, sandbox.name)) == source


@pytest.mark.parametrize(
    ("network", "words"),
    [
        ("offline", "an offline"),
        ("models", "an offline"),
        ("mirror", "a mirror"),
        ("open", "proxy"),
    ],
)
def test_our_instructions_say_what_can_be_downloaded(task, network, words):
    text = contract.instructions(
        Job("", (), "colours", 7, LIMITS, network=Network(network), **task)
    )
    assert words in text
    assert ("offline" in text) != ("DOWNLOADS" in text)


def test_coding_clis_get_settings_unless_the_image_has_its_own(make_job, finish):
    job = make_job(
        "cat ~/.gemini/settings.json; head -n 1 ~/.codex/config.toml; touch ~/.codex/config.toml",
        dockerfile="ENV HOME=/home/me\nRUN mkdir -p ~/.gemini && echo own >~/.gemini/settings.json",
    )
    result = finish(replace(job, network=Network.MODELS))
    assert result.artifacts.log.text == 'own\nopenai_base_url = "http://localhost:5000/v1"\n'


def test_tiktoken_needs_no_download_with_the_cache_that_an_agent_gets(run, tmp_path, monkeypatch):
    result = run("touch $TIKTOKEN_CACHE_DIR/new && cp $TIKTOKEN_CACHE_DIR/* /home/logs")
    with zipfile.ZipFile(result.artifacts.kept_files) as kept:
        kept.extractall(tmp_path)
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", str(tmp_path / "logs"))
    monkeypatch.setattr(tiktoken.load, "read_file", lambda url: pytest.fail(f"It asked for {url}"))
    assert tiktoken.encoding_for_model("gpt-4").encode("hello world") == [15339, 1917]
    assert tiktoken.encoding_for_model("gpt-4o").encode("hello world") == [24912, 2375]


@pytest.mark.parametrize(
    ("dockerfile", "expected"),
    [
        ("ENV TIKTOKEN_CACHE_DIR=/own", "/own"),
        ("ENV DATA_GYM_CACHE_DIR=/own", "unset"),
        ("RUN mkdir /tmp/data-gym-cache", "unset"),
    ],
)
def test_an_images_own_vocabularies_are_not_hidden(run, dockerfile, expected):
    result = run("echo ${TIKTOKEN_CACHE_DIR-unset}", dockerfile=dockerfile)
    assert result.artifacts.log.text == f"{expected}\n"


def test_a_host_fetches_each_vocabulary_once_and_passes_on_no_other(tmp_path, monkeypatch, caplog):
    real = Path(os.environ["TIKTOKEN_CACHE_DIR"], tiktoken_cache.file_name("cl100k_base"))
    files = {"cl100k_base": real.read_bytes(), "o200k_base": b"something else"}
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", str(tmp_path / "host"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(tiktoken_cache, "RETRY_AFTER_S", 10**12)
    with GitHubServer("any", files) as server:
        monkeypatch.setattr(tiktoken_cache, "URL", f"{server.url}/raw/any/{{}}")
        for folder in ("first", "second"):
            tiktoken_cache.write_tiktoken_cache(tmp_path / folder)
    assert len(server.calls) == 2
    for folder in ("host", "first", "second"):
        assert [path.read_bytes() for path in (tmp_path / folder).iterdir()] == [real.read_bytes()]
    assert caplog.text.count("o200k_base could not be fetched") == 1
