"""Schemathesis, on the site's WSGI application. tests/slow/test_fuzzing.py serves a site.

Every case is sent as each role, and whatever it changes is undone, so the verdict is repeatable.
"""

import os
from contextlib import suppress

import pytest
import schemathesis
from django.core.signals import request_finished, request_started
from django.db import close_old_connections, transaction
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis.errors import Unsatisfiable
from schemathesis import GenerationMode
from schemathesis.core.failures import FailureGroup

from tests.archives import grading_report, image_archive, zip_of
from tests.schemas import CHECKS
from webapp.accounts.models import Team
from webapp.entries.models import Agent

ROLES = ("anonymous", "owner", "operator")
REPEATABLE = settings(
    max_examples=int(os.environ.get("MEDALBOARD_TEST_EXAMPLES", 4)),  # valid, and as many invalid
    derandomize=True,
    database=None,
    deadline=None,
    phases=[Phase.generate],
    suppress_health_check=list(HealthCheck),
)
CSV = b"id,y\na,1\nb,1\n"


@pytest.fixture
def schema(world, settings):
    from webapp.wsgi import application  # only now are the static files collected

    settings.ALLOWED_HOSTS = ["localhost"]
    kept = {path: path.read_bytes() for path in settings.MEDIA_ROOT.rglob("*") if path.is_file()}

    def undoing(environ, start_response):
        with transaction.atomic():
            response = application(environ, start_response)
            body = list(response)
            response.close()
            transaction.set_rollback(True)
        if environ["REQUEST_METHOD"] != "GET" and response.status_code < 300:
            for path, content in kept.items():
                if not path.exists() or path.read_bytes() != content:
                    path.parent.mkdir(parents=True, exist_ok=True)
                    path.write_bytes(content)
        return body

    for signal in (request_started, request_finished):  # as Django's test client does
        signal.disconnect(close_old_connections)
    yield schemathesis.openapi.from_wsgi("/api/v1/schema/", undoing)
    for signal in (request_started, request_finished):
        signal.connect(close_old_connections)


@pytest.fixture(autouse=True)
def _own_files(settings, tmp_path):
    settings.MEDIA_ROOT = tmp_path / "files"


@pytest.fixture
def real(world, make_version):
    """For the start of a path, the ids that it can have; for an operation, what it accepts."""
    ids, owner = world.ids, world.clients["owner"].user
    inviting = Team.objects.create(name="Vineyard")
    inviting.invitations.create(user=owner)
    Team.objects.get(pk=ids["team"]).invitations.create(user=world.clients["reviewer"].user)
    Team.objects.get(pk=ids["team"]).memberships.update(is_admin=True)
    unused = Agent.objects.create(owner=owner, name="unused", state="ready", archive="gone")
    make_version("leaf-classification")
    launch = {"agent": ids["agent"], "suite": "fruit", "competitions": []}
    sweep = {**launch, "grid": {"DEPTH": ["2", "4"]}}
    compared = {"entry": [ids["entry"]] * 2}
    paths = {
        "entries": [ids[name] for name in ("entry", "private", "sealed", "hidden")],
        "runs": [ids[name] for name in ids if name.endswith("run")],
        "suites": ["fruit"],
        "competitions": ["apples", "pears"],
        "providers": ["models"],
        "frozen": [ids["frozen"]],
        "format-checks": [ids["check"]],
        "teams": [ids["team"], inviting.pk],
        "agents": [ids["agent"], unused.pk],
        **{f"{name}s": [ids[name]] for name in ("archive", "sweep", "token", "upload")},
    }
    queries = {
        "suites_compare_list": compared,
        "suites_by_category_list": compared,
        "suites_by_competition_list": compared,
        "export_retrieve": {"path": "/suites/fruit/", "format": "tex"},
        "runs_files_content_retrieve": {"name": "code/a.py"},
        "uploads_partial_update": {"offset": 0},
    }
    bodies = {
        "agents_create": {"name": "n", "image": image_archive()},
        "archives_create": {"name": "n", "file": zip_of({"a": "b"})},
        "entries_create": launch,
        "entries_estimate_create": launch,
        "entries_rerun_create": {"seeds": [7]},
        "entries_rerun_estimate_create": {"seeds": [7]},
        "sweeps_create": sweep,
        "sweeps_estimate_create": sweep,
        "flags_decisions_create": {"flags": [ids["flag"]], "action": "cleared", "reason": "r"},
        "format_checks_create": {"competition": "apples", "file": CSV},
        "reports_create": {"name": "n", "reports": [grading_report("leaf-classification")]},
        "submissions_create": {"name": "n", "competition": "apples", "file": CSV},
        # Generated text cannot be counted on: Hypothesis draws on the source's own constants.
        "entries_replies_create": {"text": "t"},
        "proposals_create": {"address": "https://www.kaggle.com/c/quinces", "argument": "a"},
        "providers_key_update": {"key": "long-enough"},
        "teams_create": {"name": "Grove"},
        "tokens_create": {"name": "n"},
        "uploads_create": {"size": 1},
        "uploads_partial_update": b"chunk",
        "teams_invite_create": {"username": "stranger"},
        "teams_withdraw_create": {"username": "reviewer"},
        "teams_remove_create": {"username": "teammate"},
        "teams_make_admin_create": {"username": "teammate"},
    }
    return paths, queries, bodies


def generated(operation, mode):
    cases = []

    @REPEATABLE
    @given(operation.as_strategy(generation_mode=mode))
    def collect(case):
        cases.append(case)

    with suppress(Unsatisfiable):  # an operation may have no input to get wrong
        collect()
    return cases


def cases_of(operation, ids_under, queries, bodies):
    """What is generated would seldom name a real row, or get past a form's required fields."""
    name = operation.definition.raw["operationId"]
    ids, query = ids_under.get(operation.path.split("/")[3], [None]), queries.get(name, {})
    media_types = operation.get_request_payload_content_types()

    def real_path(turn):
        parts = {"id": ids[turn % len(ids)], "number": 1, "name": "sample.csv"}
        return {each.name: parts[each.name] for each in operation.path_parameters}

    for turn in range(len(ids) if operation.path_parameters else 1):
        body = {"body": bodies.get(name, {}), "media_type": media_types[0]} if media_types else {}
        yield operation.Case(path_parameters=real_path(turn), query=query, **body)
    cases = [case for mode in GenerationMode for case in generated(operation, mode)]
    for turn, case in enumerate(cases):
        if turn % 4 != 3:
            case.path_parameters, case.query = real_path(turn), query | (case.query or {})
        if turn % 2 and isinstance(case.body, dict) and name in bodies:
            case.body, case.media_type = case.body | bodies[name], media_types[0]
        yield case


def test_no_request_gets_a_server_error_or_a_reply_that_the_schema_rules_out(world, schema, real):
    checks = [getattr(schemathesis.checks, name) for name in CHECKS]
    faults, never_succeeded = {}, set()
    for found in schema.get_all_operations():
        operation = found.ok()
        never_succeeded.add(operation.label)
        for case in cases_of(operation, *real):
            for role in ROLES:
                token = world.clients[role].defaults.get("HTTP_AUTHORIZATION", "")
                response = case.call(headers={"Authorization": token})
                if response.status_code < 300:
                    never_succeeded.discard(operation.label)
                try:
                    case.validate_response(response, checks=checks)
                except FailureGroup as failures:
                    faults.setdefault(operation.label, f"As {role}: {failures.message}")
    assert not faults, "\n\n".join(faults.values())
    assert never_succeeded == set()
    other = schema["/api/v1/tracks/"]["GET"].Case().call()
    with pytest.raises(FailureGroup):  # so the checks do look
        schema["/api/v1/me/"]["GET"].Case().validate_response(other, checks=checks)
