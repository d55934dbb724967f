import pytest

from tests import images
from tests.mirror_sources import MODEL, FakeSources, sha256

AGENT = f"""
wget -qO- "$HF_ENDPOINT/{MODEL}/resolve/main/config.json"
wget -qO- "$HF_ENDPOINT/datasets/timm/rows/resolve/main/test.csv"
wget -qO- "$PIP_INDEX_URL/tool/" | grep -o '>tool[^<]*'
cat /home/.cache/torch/hub/checkpoints/net.pth
"""


@pytest.mark.integration
def test_the_default_track_has_the_mirror_on_the_hosts_own_sources(site, engine, tmp_path):
    checkpoint = site.home / "mirror/torch/hub/checkpoints/net.pth"
    checkpoint.parent.mkdir(parents=True)
    checkpoint.write_text("the operator's weights")
    archive = images.save(images.build_script_agent(engine, AGENT), tmp_path / "agent.tar")
    with FakeSources() as source:
        commit = source.commit(MODEL, {"config.json": b"the model's settings"})
        old, late = source.publish("tool"), source.publish("tool", "2.0", at=2**32)
        site.environment |= {"HF_ENDPOINT": source.hub, "PIP_INDEX_URL": source.index}
        site.environment["MEDALBOARD_MIRROR_HUB_TOKEN"] = "hf_named"
        with site.running():
            entry = site.launch(archive, competitions=["starter-wine"], seeds=2)
            for run in entry["runs"]:
                site.ended(run)
                log = site.get(f"runs/{run}/log/")
                for expected in ("the model's settings", "no data sets", old, "operator's weights"):
                    assert expected in log
                assert late not in log
                served, refused = site.get(f"runs/{run}/fetches/")["results"]
                assert (served["revision"], refused["name"]) == (commit, "datasets/timm/rows")
                assert served["sha256"] == sha256(b"the model's settings")
    assert len(source.paths()) == len(set(source.paths()))
    assert source.seen[0].headers["Authorization"] == "Bearer hf_named"
