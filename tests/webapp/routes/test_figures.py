import pytest

from webapp.competitions.models import Competition, CompetitionVersion
from webapp.review.moderation import set_disqualified, set_hidden

API = "/api/v1"


def rows(client, path, *names):
    found = client.get(f"{API}/{path}").json()["results"]
    return [tuple(each[name] for name in names) for each in found] if names else found


@pytest.fixture
def half(upload, fruit, apples, pears):
    """Gold on apples, and nothing on pears."""
    upload(apples, 0.5, name="half")
    return upload(pears, 8, name="half").entry


def test_the_breakdown_has_the_rows_of_the_pages_export(client, half):
    exported = client.get(f"/suites/fruit/compare/?entry={half.pk}&format=json").json()["results"]
    assert rows(client, f"suites/fruit/by-competition/?entry={half.pk}") == exported
    assert [(each["medals"], each["median_score"]) for each in exported] == [(1, 0.5), (0, 8)]


def test_rates_by_category_are_means_over_its_competitions(client, half):
    path, names = f"suites/fruit/by-category/?entry={half.pk}", ("category", "any_medal")
    assert rows(client, path, *names) == [("other", 50)]
    Competition.objects.filter(pk="apples").update(category="tabular")
    assert rows(client, path, *names) == [("other", 0), ("tabular", 100)]


def test_an_entry_has_its_standings_and_results(client, half):
    (standing,) = rows(client, f"entries/{half.pk}/standings/")
    assert standing.pop("suite") == "fruit"
    assert [standing] == rows(client, "suites/fruit/leaderboard/")
    assert (standing["rank"], standing["dated"]) == (1, half.dated.isoformat())
    results = rows(client, f"entries/{half.pk}/results/", "competition", "best_score", "medal")
    assert results == [("apples", 0.5, "gold"), ("pears", 8, None)]


def test_a_private_entry_has_figures_for_its_team_and_no_rank(owner, upload, fruit, apples, pears):
    upload(apples, 0.5, private=True)
    entry = upload(pears, 0.5, private=True).entry
    ((rank, rate),) = rows(owner, f"entries/{entry.pk}/standings/", "rank", "any_medal")
    assert (rank, rate["mean"]) == (None, 100)


def test_the_field_comes_from_best_to_worst(client, apples):
    assert rows(client, "competitions/apples/field/", "place", "score") == [
        (n, n) for n in range(1, 10)
    ]


def test_each_version_has_its_own_descriptions_and_lines(client, apples):
    second = CompetitionVersion.objects.get(pk=apples.pk)
    second.pk, second.number, second.gold = None, 2, 0.25
    second.description, second.obfuscated_description = "# Apples", "# Task"
    second.save()
    got = client.get(f"{API}/competitions/apples/versions/2/").json()
    assert (got["description"], got["obfuscated_description"]) == ("# Apples", "# Task")
    assert (got["thresholds"]["gold"], got["installed"], got["files"]) == (0.25, False, [])
    for number in (0, 3):
        assert client.get(f"{API}/competitions/apples/versions/{number}/").status_code == 404


def test_the_moderation_log_leaves_out_private_entries(client, reviewer, upload, apples, half):
    judged = {"reviewer": reviewer.user, "reason": "It read the answers."}
    run, private = half.runs.first(), upload(apples, 1, name="private", private=True)
    set_disqualified(run=run, disqualified=True, **judged)
    shown = client.get(f"{API}/runs/{run.pk}/").json()
    assert (shown["score"], shown["disqualified_score"]) == (None, 0.5)
    set_disqualified(run=private, disqualified=True, **judged)
    set_hidden(entry=half, hidden=True, **judged)
    assert rows(client, "moderation/", "action", "run") == [
        ("hidden", None),
        ("disqualified", run.pk),
    ]
    assert rows(client, "moderation/?action=hidden&author=reviewer", "entry") == [(half.pk,)]
    assert rows(client, f"moderation/?entry={private.entry_id}") == []
