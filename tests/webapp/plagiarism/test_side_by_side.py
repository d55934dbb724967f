from pathlib import Path

import pytest
from django.urls import reverse

from tests.benchmark.integrity.disguises import PYTHON, notebook, rewritten
from webapp.accounts.models import Team
from webapp.core.encryption import encrypt
from webapp.entries.models import Agent, Entry
from webapp.review.plagiarism import side_by_side
from webapp.review.plagiarism.models import Reference

FOLDS = PYTHON["lightgbm_folds.py"]


def page_of(run):
    return reverse("side-by-side", args=[run.flags.get(kind="plagiarism").pk])


@pytest.fixture
def first(apples, enter):
    return enter("author", apples, {"code/solve.py": FOLDS})


@pytest.fixture
def copy(apples, first, enter):
    return enter("copier", apples, {"logs/best.py": rewritten(FOLDS)})


@pytest.mark.usefixtures("with_children")
def test_each_match_shows_its_passages_with_their_places(apples, first, copy, add, reviewer):
    add(apples, {"top.ipynb": notebook(*FOLDS.split("\n\n\n"))})
    page = reviewer.get(page_of(copy)).text
    assert "cells 2–12" in page
    assert "<span>6:2</span><mark>    prior = train[target].mean()</mark>" in page
    page = reviewer.get(page_of(copy), {"match": f"run-{first.pk}"}).text
    assert "<span>26</span><mark>    prior = train[target].mean()</mark>" in page
    assert "logs/best.py" in page
    assert "code/solve.py" in page
    assert reviewer.get(page_of(copy), {"match": f"run-{copy.pk}"}).status_code == 404


def test_secrets_are_masked_on_both_sides_and_code_stays_text(apples, enter, reviewer, owner):
    runs = []
    for name in ("author", "copier"):
        secret = f"key-of-the-{name}"
        secrets = {"KEY": encrypt(secret)}
        agent = Agent.objects.create(owner=owner.user, name=name, encrypted_secrets=secrets)
        # The second one straddles the place where a long line is cut.
        comment = f"# <script> {secret}\n#{' ' * 289}{secret}"
        text = FOLDS.replace("# Encoded inside the fold, so that nothing leaks.", comment)
        runs.append(enter(name, apples, {f"code/{secret}.py": text}, agent=agent))
    page = reviewer.get(page_of(runs[1])).text
    assert page.count("# &lt;script&gt; [secret]") == 2
    assert "key-of-the" not in page + str(runs[1].flags.get().evidence)


def test_code_is_withheld_when_its_secrets_cannot_be_masked(first, copy, reviewer):
    agent = Agent.objects.create(owner=first.entry.owner, encrypted_secrets={"KEY": "garbled"})
    Entry.objects.filter(pk=first.entry_id).update(agent=agent)
    page = reviewer.get(page_of(copy)).text
    assert "cannot be masked" in page
    assert "<mark>" not in page


def test_a_reviewer_cannot_see_their_own_flag_unless_an_operator(copy, reviewer, operator, owner):
    assert owner.get(page_of(copy)).status_code == 403
    Entry.objects.filter(pk=copy.entry_id).update(owner=reviewer.user)
    assert reviewer.get(page_of(copy)).status_code == 404
    Entry.objects.filter(pk=copy.entry_id).update(owner=operator.user)
    assert operator.get(page_of(copy)).status_code == 200


def test_a_reviewer_cannot_see_their_own_flag_by_leaving_its_team(copy, reviewer):
    team = Team.objects.create(name="Left")
    Entry.objects.filter(pk=copy.entry_id).update(owner=reviewer.user, team=team)
    assert reviewer.get(page_of(copy)).status_code == 404


def test_a_removed_notebook_is_said_to_be_gone(apples, first, add, reviewer):
    add(apples, {"top.py": FOLDS})
    Reference.objects.all().delete()
    assert "has been removed" in reviewer.get(page_of(first)).text


def test_a_damaged_or_lost_archive_is_said_to_be_gone(first, copy, reviewer):
    Path(first.kept_files.path).write_bytes(b"no zip")
    assert "no longer stored" in reviewer.get(page_of(copy)).text
    Path(first.kept_files.path).unlink()
    assert "no longer stored" in reviewer.get(page_of(copy)).text


def test_a_long_passage_is_cut_short(apples, first, enter, reviewer):
    copy = enter("copier", apples, {"code/a.py": FOLDS.replace("\n\n\n", "\n" * 5000)})
    response = reviewer.get(page_of(copy))
    assert len(response.context["compared"].pairs[0].ours.rows) == side_by_side.MAX_LINES
    assert "more lines" in response.text
