import pytest
from django.core.files.base import ContentFile
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import call_command
from django.db import transaction
from django.test import Client

from tests.archives import image_archive
from webapp.accounts.models import OutgoingEmail, Team
from webapp.accounts.services import ensure_user, issue_token
from webapp.competitions.models import Competition, CompetitionVersion, InstalledData, Suite
from webapp.core.encryption import decrypt
from webapp.entries.models import Agent, Archive, Run
from webapp.execution import outcomes
from webapp.execution.tasks import advance_attempt, check_agent
from webapp.submissions import agents, uploading
from webapp.submissions.tasks import grade_run, unpack_archive
from webapp.vetting.models import DraftTask, PreparationTask, Regrade, SuiteBuild
from webapp.vetting.tasks import advance_regrade, fill_board, prepare_competitions, work_on_draft
from webapp.workers.models import Attempt

TASKS = {
    Archive: unpack_archive,
    Agent: check_agent,
    Attempt: advance_attempt,
    Run: grade_run,
    DraftTask: work_on_draft,
    PreparationTask: prepare_competitions,
    Regrade: advance_regrade,
    SuiteBuild: fill_board,
}


@pytest.fixture(autouse=True)
def _database(db):
    pass


@pytest.fixture(scope="module")
def module_db(django_db_setup, django_db_blocker):
    """For rows that the rest of a file's tests share. Each test's own changes are still undone."""
    with django_db_blocker.unblock(), transaction.atomic():
        yield
        transaction.set_rollback(True)


@pytest.fixture(scope="session", autouse=True)
def _static_files():
    call_command("collectstatic", interactive=False, post_process=False, verbosity=0)


@pytest.fixture
def no_engine(monkeypatch, tmp_path_factory):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path_factory.getbasetemp()}/none")


@pytest.fixture(autouse=True)
def _engine_only_for_integration_tests(request):
    """Otherwise a result would depend on whether this machine runs one."""
    if not request.node.get_closest_marker("integration"):
        request.getfixturevalue("no_engine")


@pytest.fixture
def make_version(tmp_path):
    """The answers are 0, so a file of `x` scores x. Gold is 1, silver 2, bronze 3, the median 5."""

    def make(competition_id):
        prepared = tmp_path / competition_id
        for part in ("public", "private"):
            (prepared / part).mkdir(parents=True)
        (prepared / "public" / "sample.csv").write_text("id,y\na,9\nb,9\n")
        (prepared / "private" / "answers.csv").write_text("id,y\na,0\nb,0\n")
        version = CompetitionVersion.objects.create(
            competition=Competition.objects.create(id=competition_id, title=competition_id.title()),
            number=1,
            metric="MAE",
            declared_grader={"key": ["id"], "targets": ["y"], "metric": "mae"},
            answers="private/answers.csv",
            lower_is_better=True,
            gold=1,
            silver=2,
            bronze=3,
            median=5,
            field_kind="humans",
            field_size=9,
            field_scores=list(range(1, 10)),
        )
        InstalledData.objects.create(version=version, location=str(prepared), checksums={})
        return version

    return make


@pytest.fixture
def apples(make_version):
    return make_version("apples")


@pytest.fixture
def pears(make_version):
    return make_version("pears")


@pytest.fixture
def fruit(apples, pears):
    suite = Suite.objects.create(id="fruit", title="Fruit")
    suite.versions.set([apples, pears])
    return suite


def client_for(username, *, staff=False):
    """Signed in for pages, and with a token for the API."""
    user = ensure_user(username=username, staff=staff)
    client = Client(headers={"Authorization": f"Bearer {issue_token(user=user, name='test')}"})
    client.force_login(user)
    client.user = user
    return client


@pytest.fixture
def owner():
    return client_for("owner")


@pytest.fixture
def stranger():
    return client_for("stranger")


@pytest.fixture
def operator():
    return client_for("staff", staff=True)


@pytest.fixture
def teammate():
    return client_for("teammate")


@pytest.fixture
def team(owner, teammate):
    team = Team.objects.create(name="Orchard")
    team.memberships.create(user=owner.user, is_admin=True)
    team.memberships.create(user=teammate.user)
    return team


@pytest.fixture
def reviewer():
    client = client_for("reviewer")
    client.user.is_reviewer = True
    client.user.save()
    return client


def with_address(*clients):
    for client in clients:
        client.user.email = f"{client.user.username}@example.org"
        client.user.save()


def letters():
    """What waits in the outbox: address, subject and body."""
    waiting = OutgoingEmail.objects.order_by("pk")
    return [(each.address, each.subject, decrypt(each.encrypted_body)) for each in waiting]


@pytest.fixture
def work():
    """Does what a worker would: one step for each row that has one to do."""

    def work():
        for model, task in TASKS.items():
            for pk in model.objects.filter(due_at__isnull=False).values_list("pk", flat=True):
                task(pk)

    return work


@pytest.fixture
def upload(owner, work):
    def upload(version, value, *, name="mine", graded=True, by=owner, **options):
        file = SimpleUploadedFile("s.csv", f"id,y\na,{value}\nb,{value}\n".encode())
        run = uploading.submit_file(owner=by.user, name=name, version=version, file=file, **options)
        if graded:
            work()
        return Run.objects.get(pk=run.pk)

    return upload


@pytest.fixture
def finish():
    """Ends an agent's run as a worker would, with a file that scores `value`."""

    def finish(run, value):
        run.submission.save("file", ContentFile(f"id,y\na,{value}\nb,{value}\n".encode()))
        assert outcomes.send_to_grading(run)
        grade_run(run.pk)
        return Run.objects.get(pk=run.pk)

    return finish


@pytest.fixture
def agent(owner):
    image = SimpleUploadedFile("agent.tar", image_archive())
    return agents.submit_agent(owner=owner.user, name="bot", image=image)
