import pytest
from django.core.exceptions import ValidationError

from tests.webapp.quotas.conftest import quotas_of
from webapp.accounts.models import OutgoingEmail, User
from webapp.accounts.tasks import send_letter
from webapp.quotas.grants import grant_hours
from webapp.quotas.models import Allowance, Grant, Unit


@pytest.fixture
def deliver(mailoutbox, owner, teammate):
    for client in (owner, teammate):
        User.objects.filter(pk=client.user.pk).update(email=f"{client.user}@example.com")

    def deliver():
        for email in OutgoingEmail.objects.all():
            send_letter(email.pk)
        return mailoutbox

    return deliver


def test_a_grant_is_recorded_and_shown_to_its_holders_alone(operator, owner, stranger, team, grant):
    response = grant("Orchard", kind="team", gpu_hours=72, cpu_hours=1.5, note="<b>For Lite</b>")
    staff_page = operator.get(response.url).text
    assert "The team Orchard was granted 72 GPU-hours and 1.5 CPU-hours" in staff_page
    for page in (staff_page, owner.get("/account/quotas/").text):
        assert all(words in page for words in ("72 GPU-hours", "by staff", "&lt;b&gt;For Lite"))
    assert "For Lite" not in stranger.get("/account/quotas/").text
    assert "For Lite" not in operator.get("/staff/grants/?q=owner").text
    [share] = quotas_of(owner)["teams"]
    assert (share["name"], share["cpu_hours"]["left"]) == ("Orchard", 1.5)

    team.members.remove(owner.user)
    assert "For Lite" not in owner.get("/account/quotas/").text


def test_every_member_hears_of_a_teams_grant(team, grant, deliver):
    grant("Orchard", kind="team", gpu_hours=72, note="For Lite")
    sent = deliver()
    assert sorted(each.to for each in sent) == [["owner@example.com"], ["teammate@example.com"]]
    assert all(words in sent[0].body for words in ("72 GPU-hours", "For Lite", "/account/quotas/"))


def test_a_user_hears_of_raised_limits(raise_limits, deliver):
    raise_limits("owner", daily_uploads=30)
    [sent] = deliver()
    assert (sent.to, "limit of 30" in sent.body) == (["owner@example.com"], True)


def test_only_what_is_left_can_be_taken_back(owner, grant):
    grant("owner", gpu_hours=10, cpu_hours=10)
    refused = grant("owner", gpu_hours=5, cpu_hours=-11)
    assert ("taken back: 10 CPU-hours" in refused.text, Grant.objects.count()) == (True, 2)
    grant("owner", cpu_hours=-10)
    own = quotas_of(owner)["own"]
    assert (own["gpu_hours"]["left"], own["cpu_hours"]["left"]) == (10, 0)


@pytest.mark.parametrize(
    ("name", "fields", "cause"),
    [
        ("owner", {}, "Give a number"),
        ("owner", {"gpu_hours": "nan"}, "Enter a number"),
        ("owner", {"gpu_hours": "inf"}, "Enter a number"),
        ("owner", {"gpu_hours": "1e30"}, "less than or equal"),
        ("owner", {"cpu_hours": "1e-9"}, "one second at least"),
        ("owner", {"cpu_hours": 1, "note": "x" * 301}, "at most 300"),
        ("nobody", {"cpu_hours": 1}, "no user nobody"),
        ("Orchard", {"cpu_hours": 1}, "a team of that name"),
        ("owner", {"cpu_hours": 1, "kind": "team"}, "no team owner"),
    ],
)
def test_a_bad_grant_is_refused_with_its_cause(team, grant, name, fields, cause):
    assert (cause in grant(name, **fields).text, Grant.objects.count()) == (True, 0)


@pytest.mark.parametrize("hours", ["nan", "inf", "-inf", "1e30"])
def test_a_grant_that_passed_no_form_is_checked_too(owner, hours):
    with pytest.raises(ValidationError, match="10,000,000 hours at most"):
        grant_hours(to=owner.user, hours={Unit.GPU: 1, Unit.CPU: float(hours)}, operator=None)
    assert not Grant.objects.exists()


def test_the_latest_limits_are_in_force_and_never_below_the_sites(
    operator, owner, raise_limits, settings
):
    def limits():
        quotas = quotas_of(owner)
        return quotas["daily_uploads"], quotas["storage_bytes"]["limit"] / 1024**3

    assert "greater than or equal to 5" in raise_limits("owner", daily_uploads=4).text
    raise_limits("owner", daily_uploads=8, storage_gb=500)
    assert limits() == (8, 500)
    assert 'name="storage_gb" value="500"' in operator.get("/staff/grants/?q=owner").text
    settings.DAILY_UPLOADS = 9
    assert limits() == (9, 500)
    raise_limits("owner")
    assert (limits(), Allowance.objects.count()) == ((9, 100), 2)


def test_only_operators_grant(client, owner, stranger):
    User.objects.filter(username="stranger").update(is_reviewer=True)
    fields = {"do": "grant", "kind": "user", "name": "owner", "gpu_hours": 1}
    statuses = [
        each.post("/staff/grants/", fields).status_code for each in (client, owner, stranger)
    ]
    assert (statuses, Grant.objects.count()) == ([302, 403, 403], 0)


def test_a_lookup_of_no_one_says_so(operator):
    assert "No user or team" in operator.get("/staff/grants/?q=%00'%25&page=x").text
