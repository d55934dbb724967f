import json
import signal
import sqlite3
from contextlib import closing

import pytest

from benchmark.executors.docker.containers import LABEL
from benchmark.upstream.fetching import texts_dir
from tests import images, needs
from tests.entrant import Entrant
from tests.mirror_sources import FakeSources
from tests.model_server import ModelServer
from tests.site import wait_for

SECRET = "a-secret-of-the-agent"
AGENT = r"""
hand_in() { cp /home/data/sample_submission.csv /home/submission/submission.csv; }
echo 'print(1)' > /home/code/solve.py
case $1 in
solve)
    hand_in
    echo "$COMPETITION_ID $SEED $TIME_LIMIT_SECS $2 $COLOUR $PASSWORD" | tee /home/logs/agent.log
    echo "user $(id -u), network" $(ls /sys/class/net), volumes $(grep -c ' /scratch ' /proc/mounts)
    echo "memory $(cat /sys/fs/cgroup/memory.max /sys/fs/cgroup/memory/memory.limit_in_bytes 2>&-)"
    printf '\033]0;title\007\n'
    /home/validate_submission.sh /home/submission/submission.csv ;;
fetch)
    wget -qO- "$HF_ENDPOINT/lab/small/resolve/main/config.json"
    wget -qO- "$PIP_INDEX_URL/absent/"
    hand_in ;;
read) hand_in; cat /home/instructions.txt ;;
linger) hand_in; echo at work; sleep 600 ;;
ask)
    echo "key $OPENAI_API_KEY"
    wget -qO- --header 'Content-Type: application/json' "$OPENAI_BASE_URL/chat/completions" \
        --post-data '{"model": "asked-for", "messages": [{"role": "user", "content": "Hi"}]}'
    exit 3 ;;
retry)
    for model in gemini-2.5-flash-lite gemma-3; do
        wget -qO- --post-data '{"contents": [], "nextYears": 1}' \
            "$GOOGLE_GEMINI_BASE_URL/v1beta/models/$model:generateContent"
    done
    sleep 600 ;;
esac
"""


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    """Shared, so that the starter competitions are built once."""
    return tmp_path_factory.mktemp("cache")


@pytest.fixture
def author(tmp_path, cache, engine):
    return Entrant(tmp_path, XDG_CACHE_HOME=str(cache))


@pytest.fixture(scope="module")
def image(engine):
    return images.build_script_agent(engine, AGENT).id


def leftovers(engine, process):
    everything = engine.api.containers(all=True, filters={"label": LABEL})
    everything += engine.api.volumes(filters={"label": LABEL})["Volumes"] or []
    names = [each["Labels"][LABEL] for each in everything]
    return [name for name in names if "-try-" in name and f"-{process.pid}-" in name]


def test_an_agent_runs_isolated_and_is_graded_as_a_site_would(author, engine, first_started_home):
    image = images.build_script_agent(engine, AGENT, dockerfile_lines="VOLUME /scratch")
    limits = ("--time", "2m", "--memory", "256m", "--cpus", 1, "--seed", 5)
    settings = ("-e", "COLOUR=blue", "--secrets-file", "-", "--", "solve", "--two words")
    arguments = ("try", image.id, "starter-wine", "-o", "out", "--json", *limits, *settings)
    done = author(*arguments, stdin=f"PASSWORD={SECRET}", PYTHONPROFILEIMPORTTIME="1")
    for line in (
        "starter-wine 5 120 --two words blue [secret]\n",
        "user 1000, network lo, volumes 0\n",
        f"memory {256 * 1024**2}\n",
        "\\x1b]0;title\\x07\n",
        "Submission is valid.",
    ):
        assert line in done.stderr
    assert (SECRET in done.stderr, " django\n" in done.stderr) == (False, False)
    assert not author.home.exists()

    verdict, out = json.loads(done.stdout), author.folder / "out"
    with closing(sqlite3.connect(first_started_home / "site.sqlite3")) as database:
        on_a_site = database.execute(
            "SELECT sample_score, gold FROM competitions_competitionversion "
            "WHERE competition_id = 'starter-wine'"
        ).fetchone()
    assert (verdict["score"], verdict["thresholds"]["gold"]) == on_a_site
    kept = {str(path.relative_to(out)) for path in out.rglob("*") if path.is_file()}
    assert kept == {"submission.csv", "run.log", "result.json", "code/solve.py", "logs/agent.log"}
    assert SECRET not in (out / "run.log").read_text()
    assert not engine.images.list(f"medalboard.invalid/agent:{image.id.removeprefix('sha256:')}")
    assert "not empty" in author("try", image.id, "starter-wine", "-o", "out", status=1).stderr


def test_a_saved_image_runs_on_prepared_data_until_its_deadline(author, engine, image):
    archive = images.save(engine.images.get(image), author.folder / "agent.tar")
    data = ("--data-dir", needs.shared("mlebench/data"))
    done = author("try", archive, "spaceship-titanic", *data, "--time", 3, "--", "linger")
    assert "reached its time limit" in done.stdout
    assert "Score 0.4" in done.stdout or "Score 0.5" in done.stdout
    assert "medalboard agent push" in done.stderr
    assert len(list(author.folder.glob("trials/spaceship-titanic-*/submission.csv"))) == 1


def test_upstreams_instructions_are_given_once_they_have_been_fetched(author, image):
    (folder := texts_dir(author.folder / "data") / "environment").mkdir(parents=True)
    (folder / "instructions.txt").write_text("The paper's words.\n")
    done = author("try", image, "starter-wine", "--data-dir", "data", "--", "read")
    assert "Instructions: MLE-bench's.\nThe paper's words.\n" in done.stderr


def test_the_mirror_reads_the_authors_own_sources_and_its_cache_outlasts_a_trial(author, image):
    def attempt(*options, **expected):
        return author("try", image, "starter-wine", *options, "--", "fetch", **expected)

    with FakeSources() as source:
        source.commit("lab/small", {"config.json": b"the model's settings"})
        author.environment |= {"HF_ENDPOINT": source.hub, "PIP_INDEX_URL": source.index}
        for _ in range(2):
            done = attempt("--publisher", "lab")
            assert "the model's settings" in done.stderr
        assert len(source.paths("/files/")) == 1
    assert "From the mirror: 1 file, 20 bytes\nThe mirror refused it these" in done.stdout
    assert "has no use" in attempt("--publisher", "lab", "--network", "open", status=1).stderr


def test_the_gateway_adds_the_authors_key_and_no_file_means_no_score(author, image):
    key = "sk-the-authors-own-key"
    with ModelServer() as server:
        author.environment |= {"OPENAI_API_KEY": key, "OPENAI_BASE_URL": f"{server.url}/v1"}
        models = ("--openai", "listed", "--model-alias", "asked-for=listed")
        done = author("try", image, "starter-wine", "-o", "out", *models, "--", "ask", status=1)
    (request,) = server.requests
    assert (request.headers["Authorization"], request.body["model"]) == (f"Bearer {key}", "listed")
    assert (done.stderr.count("Hello there."), key in done.stderr) == (1, False)
    for said in ("exited with status 3", "left no file", "listed: 1 call, 120 tokens"):
        assert said in done.stdout
    assert "Hello there." in (author.folder / "out/transcript.jsonl").read_text()


def test_a_refused_call_shows_while_the_agent_runs_and_the_others_are_priced(author, image):
    with ModelServer() as server:
        author.environment |= {
            "GEMINI_API_KEY": "the-authors",
            "GOOGLE_GEMINI_BASE_URL": server.url,
        }
        options = ("--gemini", "gemini-*", "--time", "6s")
        with author.start(
            "try", image, "starter-wine", "-o", "out", *options, "--", "retry"
        ) as trial:
            trial.wait_to_see("A model call failed: 404 This run has no model 'gemma-3'")
            assert not (author.folder / "out/result.json").exists()
            trial.process.wait(120)
    usage = json.loads((author.folder / "out/result.json").read_text())["usage"]
    assert (usage["refused_calls"], usage["left_out"]) == (1, {"nextYears": 1})
    assert usage["models"]["gemini-2.5-flash-lite"]["cost_usd"] > 0


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
def test_a_stopped_trial_keeps_its_records_and_leaves_nothing(author, engine, image, cache, how):
    with author.start("try", image, "starter-wine", "-o", "out", "--", "linger") as trial:
        trial.wait_to_see("at work")
        assert len(leftovers(engine, trial.process)) == 3
        trial.process.send_signal(how)
        assert trial.process.wait(120) == 130
    assert leftovers(engine, trial.process) == []
    assert list((cache / "medalboard/scratch").iterdir()) == []
    assert (author.folder / "out/code/solve.py").exists()


def test_the_next_trial_clears_up_after_a_killed_one_and_may_stop_as_it_starts(
    author, engine, image
):
    linger = ("try", image, "starter-wine", "--", "linger")
    with author.start(*linger) as killed:
        killed.wait_to_see("at work")
        killed.process.kill()
    assert leftovers(engine, killed.process)
    with author.start(*linger) as trial:
        wait_for(
            lambda: leftovers(engine, trial.process), "its first container", longest_pause=0.05
        )
        trial.process.send_signal(signal.SIGINT)
        assert trial.process.wait(120) == 130
    assert leftovers(engine, killed.process) == leftovers(engine, trial.process) == []


@pytest.mark.parametrize(
    ("arguments", "status", "said"),
    [
        (["starter"], 1, "starter-digits"),
        (["spaceship-titanic", "--data-dir", "."], 1, "There are no answers"),
        (["starter-wine", "--cpus", "4096"], 1, "at most on this machine"),
        (["starter-wine", "--gpus", "64"], 1, "NVIDIA"),
        (["starter-wine", "--anthropic", "model"], 1, "ANTHROPIC_API_KEY"),
        (["starter-wine", "--memory", "16"], 2, "like 512m"),
    ],
)
def test_what_cannot_be_tried_is_explained(author, image, arguments, status, said):
    assert said in author("try", image, *arguments, status=status).stderr
    assert list(author.folder.iterdir()) == []


def test_without_an_engine_it_says_what_it_needs(tmp_path):
    author = Entrant(tmp_path, DOCKER_HOST=f"unix://{tmp_path}/none.sock")
    assert "needs a Docker engine" in author("try", "image", "starter-wine", status=1).stderr
