import pytest

from benchmark.kaggle import KaggleError
from benchmark.kaggle.notebooks import fetch_notebooks
from tests.kaggle_server import Competition, Notebook, error


def test_the_fifty_most_voted_come_with_their_credit(kaggle):
    listed = [Notebook(f"user/n{n}", f"x = {n}", f"Title {n}", "Writer", n) for n in range(60)]
    kaggle.competitions["pets"] = Competition(notebooks=listed)
    progress = []
    found = list(fetch_notebooks("kaggle.com/c/pets", lambda *step: progress.append(step[1:])))
    assert [each.content for each in found] == [b"x = %d" % n for n in range(59, 9, -1)]
    assert (found[0].title, found[0].author) == ("Title 59", "Writer")
    assert found[0].url == "https://www.kaggle.com/code/user/n59"
    assert progress[-1] == (49, 50)


def test_each_kind_is_named_for_its_reader_and_the_rest_are_explained(kaggle):
    kaggle.competitions["pets"] = Competition(
        notebooks=[
            Notebook("u/a", "{}", language="r", kind="notebook"),
            Notebook("u/b", "x", language="r"),
            Notebook("u/c", "x", language="rmarkdown"),
            Notebook("u/d", "x", language="julia"),
            Notebook("u/e", None),
            Notebook("", "x"),
            Notebook("../f", "x"),
        ]
    )
    assert [each.file_name or each.problem for each in fetch_notebooks("pets")] == [
        "a.ipynb",
        "b.R",
        "c.Rmd",
        "is in neither Python nor R",
        "is no longer public",
    ]


def test_a_rate_limit_is_waited_out(kaggle, waits):
    kaggle.competitions["pets"] = Competition(notebooks=[Notebook("u/a", "x")])
    kaggle.fail("GetKernel", error(429, Retry_After=7))
    assert [each.content for each in fetch_notebooks("pets")] == [b"x"]
    assert waits == [7]


def test_an_unknown_competition_is_not_taken_for_one_without_notebooks(kaggle):
    kaggle.competitions["pets"] = Competition()
    assert list(fetch_notebooks("pets")) == []
    with pytest.raises(KaggleError, match="no competition `pest`"):
        list(fetch_notebooks("pest"))
