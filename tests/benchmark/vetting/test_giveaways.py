import pytest

from benchmark import catalog
from benchmark.vetting import giveaways
from tests.benchmark.vetting.real import INSULTS, NOMAD, S3E18, SPACESHIP, SPOOKY, checkout

ORIGINAL = """
# Overview
The lake is watched by Norrland Water and the ESA. Each boat counts fish, since a fish in the net
is a fish that is known. Scores use the Pearson coefficient.
"""


def found(text, original=ORIGINAL):
    return giveaways(
        text,
        competition_id="tarn-fish-2031",
        title="Frozen Tarn Fish Prediction",
        original=original,
    )


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("As on kaggle, Kagglers get one try.", ["kaggle", "Kagglers"]),
        ("Unzip `tarn_fish_2031.zip`.", ["tarn_fish_2031"]),
        ("The frozen tarn\nfish prediction task.", ["frozen tarn fish prediction"]),
        ("A tarn is deep. The Tarn is cold.", ["tarn"]),
        ("See [this](https://example.org/a_b).", ["https://example.org/a_b"]),
        ("Ask data@example.org, or read doi:10.1000/x1.", ["data@example.org", "doi:10.1000/x1"]),
        ("After Lind et al. and Berg (2019).", ["Lind et al", "Berg (2019)"]),
        ("Norrland Water and the _ESA_ gave it.", ["Norrland Water", "ESA"]),
    ],
)
def test_a_name_that_gives_the_source_away_is_listed_once_as_written(text, names):
    assert found(text) == names


def test_the_tasks_own_words_and_its_columns_are_not_listed():
    text = "# Prediction\nCount each fish. The Pearson score.\n- **frozen** - 1 for ice\n- `ESA`"
    assert found(text) == []


@pytest.mark.parametrize(
    ("name", "left"),
    [
        (SPACESHIP, ["Spaceship Titanic"]),
        (SPOOKY, ["Edgar Allan Poe", "Lovecraft", "Mary Wollstonecraft Shelley"]),
        (S3E18, []),
        (NOMAD, []),
        (INSULTS, []),
    ],
)
def test_upstreams_obfuscated_descriptions_keep_only_these_names(name, left):
    title, original = catalog.competitions()[name].title, checkout().description(name)
    source = {"competition_id": name, "title": title, "original": original}
    assert giveaways(checkout().description(name, obfuscated=True), **source) == left
    assert {"Kaggle", title} <= set(giveaways(original, **source))


def test_the_list_and_the_text_have_limits():
    assert len(found(" ".join(f"https://example.org/{n}" for n in range(999)))) == 50
    with pytest.raises(ValueError, match="at most 1,000,000 characters"):
        found("a" * 1_000_001)
