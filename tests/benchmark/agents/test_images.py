"""Each Dockerfile builds with no network, and a user who is not root can start its agent."""

import pytest

from tests import images, needs

pytestmark = pytest.mark.integration


@pytest.mark.parametrize(
    ("folder", "base", "complaint"),
    [
        ("minimal", images.busybox_base, "no sample submission"),
        ("scikit_learn", images.python_base, "no training table"),
    ],
)
def test_the_image_runs_as_far_as_looking_for_data(folder, base, complaint):
    client = needs.engine()
    image = images.build_bundled(client, folder, base(client))
    folders = dict.fromkeys(["DATA_DIR", "SUBMISSION_DIR", "LOGS_DIR", "CODE_DIR"], "/tmp")
    container = client.containers.run(
        image.id,
        "sh /home/agent/start.sh",
        environment={"COMPETITION_ID": "none", "SEED": "1", "TIME_LIMIT_SECS": "60", **folders},
        user="1000",
        network_mode="none",
        detach=True,
    )
    try:
        assert container.wait()["StatusCode"] == 1
        assert complaint in container.logs().decode()
    finally:
        container.remove(force=True)
