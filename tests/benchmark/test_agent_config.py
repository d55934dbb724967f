from unittest.mock import Mock

import pytest

from benchmark.sandbox import contract
from benchmark.sandbox.access import PLACEHOLDER_KEY
from benchmark.sandbox.agent_settings import AgentSettings, BadSetting
from benchmark.upstream.agent_config import apply_config

CONFIG = """
defaults: &defaults
  start: seeker/start.sh
  dockerfile: seeker/Dockerfile
  kwargs_type: omegaconf
  env_vars: &env
    STEP_LIMIT: &steps 200
    TIME_LIMIT_SECS: 86400

seeker:
  <<: *defaults
  kwargs: {agent.steps: *steps, agent.model: gpt-4o}
  env_vars:
    <<: *env
    OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
    LICENCE: id-${{ secrets.LICENCE_ID }}

seeker/flags:
  <<: *defaults
  kwargs_type: argparse
  kwargs: {steps: 5}
  privileged: true
"""
GIVEN = AgentSettings(arguments=("mine",), secrets={"LICENCE_ID": "12345678"})
BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_anchors_are_followed_and_neither_limits_nor_keys_get_through(encoding):
    settings, notices = apply_config(CONFIG.replace("\n", "\r\n").encode(encoding), "seeker", GIVEN)
    assert settings.arguments == ("agent.steps=200", "agent.model=gpt-4o", "mine")
    assert settings.variables["STEP_LIMIT"] == "200"
    assert settings.variables.get("OPENAI_API_KEY", PLACEHOLDER_KEY) == PLACEHOLDER_KEY
    assert "TIME_LIMIT_SECS" not in settings.variables
    assert settings.secrets["LICENCE"] == "id-12345678"
    assert any(notice.startswith("TIME_LIMIT_SECS was left out") for notice in notices)


def test_privileged_is_left_out_with_a_notice():
    settings, notices = apply_config(CONFIG.encode(), "seeker/flags", AgentSettings())
    assert settings.arguments == ("--steps", "5")
    assert any(notice.startswith("privileged was left out") for notice in notices)


@pytest.mark.parametrize(
    ("text", "agent_id", "cause"),
    [
        (CONFIG, "", "Choose one of: seeker, seeker/flags"),
        (CONFIG, "seeker", "asks for the secret LICENCE_ID"),
        ("", "", "lists no agent"),
        ("a:\n  kwargs: [", "", "malformed at line 2"),
        ("a: !!python/object/apply:os.getcwd []", "", "a tag is not known"),
        ("a: {kwargs: {x: 1}}", "", "kwargs_type"),
        (BOMB, "", "aliases written out"),
        ("#" * 200_000, "", "100 KiB"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_file_is_refused_with_the_cause(text, agent_id, cause):
    with pytest.raises(BadSetting, match=cause):
        apply_config(text.encode(), agent_id, AgentSettings())


TIMED = """
aide:
  kwargs_type: omegaconf
  kwargs: {agent.time_limit: &day 86400, exec.timeout: 32400, agent.tokens: 86400}
  env_vars: {TIME_LIMIT_SECS: *day, MAX_TIME: *day}
mlab:
  kwargs_type: argparse
  kwargs: {max-time: 86400, max-steps: 86400}
"""


@pytest.mark.parametrize(
    ("agent_id", "limit", "arguments", "variable"),
    [
        ("aide", 180, "agent.time_limit=180 exec.timeout=180 agent.tokens=86400", "180"),
        ("aide", 360000, "agent.time_limit=360000 exec.timeout=32400 agent.tokens=86400", "360000"),
        ("mlab", 180, "--max-time 180 --max-steps 86400", None),
    ],
)
def test_a_configs_time_limit_becomes_the_runs(agent_id, limit, arguments, variable):
    settings, notices = apply_config(TIMED.encode(), agent_id, AgentSettings())
    job = Mock(
        arguments=settings.arguments, variables=settings.variables, gpus=(), network="offline"
    )
    job.limits.time_limit_s = limit
    assert contract.job_arguments(job) == arguments.split()
    assert contract.job_environment(job, {}).get("MAX_TIME") == variable
    assert any(notice.endswith("each run's time limit, not 86400.") for notice in notices)


def test_a_placeholder_may_stand_for_a_key_that_the_site_sets_too():
    AgentSettings(variables={"GEMINI_API_KEY": PLACEHOLDER_KEY}).check()
    with pytest.raises(BadSetting, match="never put in the container"):
        AgentSettings(variables={"GEMINI_API_KEY": "a-real-key"}).check()
