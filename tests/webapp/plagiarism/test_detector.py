from pathlib import Path

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

import benchmark.agents
from benchmark.sandbox.sidecar import kept
from tests.archives import zip_of
from tests.benchmark.integrity.disguises import PYTHON, notebook, rewritten
from webapp.accounts.models import Team
from webapp.entries.models import Entry, Run
from webapp.review.inspections import request_inspections
from webapp.review.plagiarism.models import Reference

FOLDS, TORCH, PLAIN = (
    PYTHON[f"{name}.py"] for name in ("lightgbm_folds", "torch_embeddings", "xgboost_plain")
)
ORIGINAL, COPY = {"code/solve.py": FOLDS}, {"logs/best.py": rewritten(FOLDS)}


def checked(run):
    return run.checks.get(kind="plagiarism")


def evidence(run):
    return run.flags.get(kind="plagiarism").evidence


@pytest.mark.usefixtures("with_children")
def test_a_disguised_copy_of_a_notebook_is_flagged_and_another_solution_is_not(apples, add, enter):
    add(apples, {"other.py": TORCH, "top.ipynb": notebook(*FOLDS.split("\n\n\n"))})
    copy, honest = enter("copier", apples, COPY), enter("honest", apples, {"code/a.py": PLAIN})
    assert evidence(copy)["references"] == [Reference.objects.get(title="top.ipynb").pk]
    assert evidence(copy)["facts"][0][0] == "top.ipynb"
    assert evidence(copy)["facts"][0][1].startswith("100% of the code of the notebook is in this")
    assert checked(honest).outcome == "clean"
    assert "2 reference notebooks and 1 earlier run by others" in checked(honest).note


def test_the_later_run_gets_the_flag_even_if_it_is_inspected_first(apples, enter, settle):
    first = enter("author", apples, ORIGINAL, inspected=False)
    copy = enter("copier", apples, COPY)
    assert checked(copy).outcome == "unchecked"
    assert "nothing to compare with" in checked(copy).note
    request_inspections(first.entry_id)
    settle()
    assert evidence(copy)["runs"] == [first.pk]
    assert checked(first).outcome == "unchecked"


def test_an_author_is_not_flagged_for_using_their_code_again_after_it_was_copied(apples, enter):
    first = enter("author", apples, ORIGINAL)
    enter("copier", apples, COPY)
    assert checked(enter("author", apples, ORIGINAL)).outcome == "clean"
    assert evidence(enter("copier", apples, COPY))["runs"] == [first.pk]


def test_code_that_a_party_had_before_excuses_no_other_copy(apples, enter):
    enter("copier", apples, {"code/own.py": TORCH})
    first = enter("author", apples, ORIGINAL)
    assert evidence(enter("copier", apples, COPY | {"code/own.py": TORCH}))["runs"] == [first.pk]


def test_a_sealed_run_is_compared_once_it_is_unsealed(apples, enter, settle):
    first = enter("author", apples, ORIGINAL, is_sealed=True)
    copy = enter("copier", apples, COPY)
    assert checked(copy).outcome == "unchecked"
    Entry.objects.update(is_sealed=False)
    request_inspections(first.entry_id)
    settle()
    assert evidence(copy)["runs"] == [first.pk]


def test_an_earlier_runs_archive_is_not_opened_again(apples, enter):
    first = enter("author", apples, ORIGINAL)
    Path(first.kept_files.path).unlink()
    assert evidence(enter("copier", apples, COPY))["runs"] == [first.pk]


def test_a_party_may_reuse_its_own_code(apples, enter):
    team = Team.objects.create(name="Team")
    enter("author", apples, ORIGINAL, team=team)
    assert checked(enter("teammate", apples, COPY, team=team)).outcome == "unchecked"
    Entry.objects.filter(owner__username="teammate").delete()
    assert checked(enter("author", apples, COPY)).outcome == "unchecked"


def test_the_bundled_agents_code_is_discounted(apples, enter):
    solver = Path(benchmark.agents.__file__).parent.glob("scikit_learn/solver/*.py")
    bundled = {f"code/{path.name}": path.read_text() for path in solver}
    enter("first", apples, bundled | ORIGINAL)
    assert checked(enter("second", apples, bundled | {"logs/a.py": TORCH})).outcome == "clean"
    assert "too little code of its own" in checked(enter("third", apples, bundled)).note


@pytest.mark.parametrize("for_all", [False, True])
def test_declaring_boilerplate_clears_a_match(apples, enter, add, for_all):
    enter("first", apples, ORIGINAL | {"code/own.py": PLAIN})
    second = enter("second", apples, COPY | {"code/own.py": TORCH})
    assert checked(second).outcome == "flagged"
    add(None if for_all else apples, {"starter.py": FOLDS}, is_boilerplate="on")
    assert checked(second).outcome == "clean"


def test_a_scaffold_that_two_others_ship_elsewhere_is_generic_unless_it_is_a_notebook(
    apples, pears, enter, add
):
    enter("first", pears, ORIGINAL)
    enter("second", pears, ORIGINAL)
    enter("first", apples, ORIGINAL | {"logs/own.py": PLAIN})
    third = enter("third", apples, ORIGINAL | {"logs/own.py": TORCH})
    assert checked(third).outcome == "clean"
    add(apples, {"top.py": FOLDS})
    assert checked(third).outcome == "flagged"


def test_a_solution_does_not_become_generic_by_being_popular(apples, enter):
    first, *copies = (enter(f"entrant-{n}", apples, ORIGINAL) for n in range(4))
    assert evidence(copies[-1])["runs"] == [first.pk, copies[0].pk, copies[1].pk]


def test_a_copy_is_not_laundered_by_shipping_it_everywhere(apples, pears, enter):
    first = enter("author", apples, ORIGINAL)
    enter("author", pears, ORIGINAL)
    enter("author", pears, ORIGINAL, team=Team.objects.create(name="The author's"))
    enter("copier", pears, COPY)
    enter("copier", pears, COPY, team=Team.objects.create(name="A front"))
    assert evidence(enter("copier", apples, COPY))["runs"] == [first.pk]


@pytest.mark.usefixtures("with_children")
def test_unread_code_is_never_called_clean_and_does_not_hide_a_copy(apples, add, enter):
    add(apples, {"top.py": FOLDS})
    damaged = {"code/a.ipynb": "{"}
    partly = checked(enter("first", apples, damaged | {"code/b.py": TORCH}))
    assert partly.outcome == "unchecked"
    assert partly.note.startswith("A file of code was not read: it is damaged")
    assert checked(enter("second", apples, damaged | COPY)).outcome == "flagged"


def test_a_run_whose_code_was_not_all_kept_is_not_called_clean(
    fruit, apples, add, owner, work, settle, monkeypatch
):
    add(apples, {"top.py": FOLDS})
    monkeypatch.setattr(kept, "MAX_FOLDER_BYTES", len(TORCH))
    files = {
        "metadata.json": '{"runs": {"apples_1": null}}',
        "apples_1/submission/submission.csv": "id,y\na,1\nb,1\n",
        "apples_1/code/a.py": TORCH,
        "apples_1/code/copy.py": FOLDS,
    }
    archive = zip_of({name: text.encode() for name, text in files.items()})
    owner.post("/api/v1/archives/", {"name": "batch", "file": SimpleUploadedFile("runs", archive)})
    work()
    settle()
    check = checked(Run.objects.get())
    assert check.outcome == "unchecked"
    assert "were not kept" in check.note


def test_a_run_without_readable_code_is_not_checked(apples, add, enter, settle):
    add(apples, {"top.py": FOLDS})
    damaged = enter("first", apples, COPY, inspected=False)
    Path(damaged.kept_files.path).write_bytes(b"no zip")
    request_inspections(damaged.entry_id)
    runs = [damaged, enter("second", apples, {}), enter("third", apples, {"logs/a.log": "text"})]
    assert [(checked(run).outcome, checked(run).note) for run in runs] == [
        ("unchecked", "Its code could not be read. Its archive is damaged."),
        ("unchecked", "It left no code."),
        ("unchecked", "It left no code to compare."),
    ]
