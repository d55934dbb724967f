"""An agent that knows nothing of the mirror installs timm and loads real weights: pytest tests/slow

It downloads about 3 GB through this host's own package index and model hub.
"""

from tests import images
from tests.site import Site, wait_for

AGENT = """
set -e
pip install --quiet uv
python -m uv venv --quiet /home/venv
python -m uv pip install --quiet --python /home/venv timm transformers
/home/venv/bin/python - <<'END'
import timm, transformers

model = timm.create_model("resnet18.a1_in1k", pretrained=True)
print("Batches that it was trained on:", int(model.bn1.num_batches_tracked) > 0)
print(transformers.pipeline("fill-mask", "distilbert-base-uncased")("Snow is [MASK].")[0])
try:
    timm.create_model("hf-hub:stranger/resnet18", pretrained=True)
except OSError as error:
    print(error)
END
cp /home/data/sample_submission.csv /home/submission/submission.csv
"""


def test_an_unchanged_agent_gets_packages_and_weights(tmp_path, first_started_home, engine):
    image = images.build_script_agent(engine, AGENT, base=images.python_base(engine))
    site = Site(tmp_path / "home", copy_of=first_started_home)
    with site.running():
        archive = images.save(image, tmp_path / "agent.tar")
        sizes = {"cpus": 2, "memory_mb": 4096, "disk_mb": 12_000, "time_limit_s": 2000}
        site.create("Track", id="roomy", network="mirror", **sizes)
        [run] = site.launch(archive, competitions=["starter-wine"], seeds=1, track="roomy")["runs"]
        wait_for(lambda: site.get(f"runs/{run}/")["state"] == "finished", "the run", 2400)
        print(log := site.get(f"runs/{run}/log/"))
        assert site.ended(run)["reason_code"] == "exited"
        fetched = site.get(f"runs/{run}/fetches/?page_size=200")["results"]
        assert not any(each["refused"] for each in site.attempts(run)[0]["hosts"].values())
    assert "Batches that it was trained on: True" in log
    assert "'sequence': 'snow is" in log
    assert "to add stranger/resnet18 to the mirror's list" in log
    assert {each["name"] for each in fetched if each["refusal"]} == {"stranger/resnet18"}
    assert {"torch", "timm", "timm/resnet18.a1_in1k"} <= {each["name"] for each in fetched}
