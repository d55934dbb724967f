import json
import random
from dataclasses import replace
from pathlib import Path
from statistics import fmean

import pytest

from benchmark.contamination.familiarity import measure
from benchmark.contamination.language_model import CannotMeasure, load_model, windows
from tests.benchmark.contamination import language_models

FAMOUS = (
    "We hold these truths to be self-evident, that all men are created equal, that they are "
    "endowed by their Creator with certain unalienable Rights, that among these are Life, "
    "Liberty and the pursuit of Happiness."
)
PLAIN = "Predict which passengers were transported. Café owners score 0.5 🙂"


@pytest.fixture(scope="module")
def distilgpt2():
    return Path(language_models.download())


@pytest.fixture(scope="module")
def model(distilgpt2):
    return load_model(language_models.DISTILGPT2, device="cpu")


@pytest.fixture(scope="module")
def reference(distilgpt2):
    return language_models.Reference(distilgpt2)


@pytest.fixture
def altered(distilgpt2, tmp_path):
    """distilgpt2's folder with other settings, or without some of its files."""

    def alter(*, without=(), **settings):
        for path in distilgpt2.iterdir():
            if path.name != "config.json" and not path.name.startswith(without):
                (tmp_path / path.name).symlink_to(path)
        config = json.loads((distilgpt2 / "config.json").read_text()) | settings
        (tmp_path / "config.json").write_text(json.dumps(config))
        return str(tmp_path)

    return alter


def test_familiarity_is_the_mean_over_all_tokens_each_asked_for_by_itself(model, reference):
    documents = ["The United States of America", PLAIN]
    expected = [
        reference.probability_of_last(tokens[:end])
        for tokens in map(reference.tokens, documents)
        for end in range(2, len(tokens) + 1)
    ]
    found = measure(model, documents)
    assert found.familiarity == pytest.approx(fmean(expected), rel=1e-4)
    assert (found.tokens, found.documents) == (len(expected), 2)


def test_a_famous_text_is_more_familiar_than_its_words_shuffled(model):
    words = FAMOUS.split()
    famous = measure(model, [FAMOUS]).familiarity
    for seed in range(3):
        shuffled = " ".join(random.Random(seed).sample(words, len(words)))
        assert famous > 3 * measure(model, [shuffled]).familiarity


def test_only_the_first_thousand_tokens_of_a_document_count(model, reference):
    text = " ".join(f"Row {number} has {number * 37 % 101} columns." for number in range(300))
    found = measure(model, [text + " and so on" * 1_000_000])
    assert found.tokens == 1000
    assert found.familiarity == pytest.approx(fmean(reference.probabilities(text)), rel=1e-4)


def test_a_short_context_slides_and_still_judges_every_token(model, reference):
    tokens = reference.tokens(PLAIN)
    found = replace(model, context=8).probabilities(PLAIN, limit=13)
    # Tokens 1 to 8 follow the start, 9 to 12 follow token 4, and 13 follows token 5.
    starts = [0] * 8 + [4] * 4 + [5]
    expected = [
        reference.probability_of_last(tokens[start : last + 1])
        for last, start in enumerate(starts, start=1)
    ]
    assert found == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("context", [None, 1, 2, 7, 8, 1024])
@pytest.mark.parametrize("length", [0, 1, 2, 8, 9, 10, 1001])
def test_windows_fit_the_context_and_cover_each_token_once(length, context):
    spans = list(windows(length, context))
    assert [each for _, first, end in spans for each in range(first, end)] == [*range(1, length)]
    for start, first, end in spans:
        assert 0 <= start < first
        assert end - 1 - start <= (context or length)


def test_a_model_is_held_to_the_context_that_it_declares(model, tmp_path):
    language_models.save_untrained(tmp_path, context=16)
    tiny = load_model(str(tmp_path), dtype="bfloat16")
    assert str(tiny.network.dtype) == "torch.bfloat16"
    found = measure(tiny, [FAMOUS])
    assert found.tokens == len(model.tokens(FAMOUS)) > 16
    assert found.familiarity == pytest.approx(1 / len(model.tokenizer), rel=0.2)  # it knows nothing


def test_empty_documents_and_the_way_a_text_was_saved_make_no_difference(model):
    assert measure(model, ["", " \n"]) is None
    assert measure(model, ["", "One\r\ncafe\u0301\rtwo\n"]) == measure(model, ["One\ncafé\ntwo"])


def test_a_quoted_end_of_text_mark_is_ordinary_text(model):
    assert measure(model, ["<|endoftext|>"]).tokens > 1


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"model_type": "bert"}, "a bert model, not a causal one"),
        ({"model_type": "bart"}, "a bart model, not a causal one"),
        ({"model_type": "resnet"}, "a resnet model, not a causal one"),
        ({"is_causal": False}, "reads ahead"),
        ({"n_layer": 7}, "has no weights for transformer.h.6"),
        ({"model_type": "unheard-of"}, "cannot be loaded.*unheard-of"),
        ({"without": ("model.", "pytorch_")}, "cannot be loaded.*model.safetensors"),
        ({"without": ("tokenizer", "vocab", "merges")}, "tokenizer"),
    ],
)
def test_a_model_whose_probabilities_would_mean_nothing_is_refused(altered, changes, said):
    with pytest.raises(CannotMeasure, match=said):
        load_model(altered(**changes))


def test_a_models_own_code_is_never_run(altered, tmp_path):
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    classes = {"AutoConfig": "own.Config", "AutoModelForCausalLM": "own.Model"}
    with pytest.raises(CannotMeasure, match="needs code of its own"):
        load_model(altered(model_type="own", auto_map=classes))
    assert not (tmp_path / "ran").exists()


@pytest.mark.integration
def test_weights_that_give_no_number_are_refused(tmp_path):
    language_models.save_untrained(tmp_path, context=16)
    broken = load_model(str(tmp_path))
    broken.network.transformer.ln_f.bias.data.fill_(float("nan"))
    with pytest.raises(CannotMeasure, match="NaN"):
        measure(broken, [PLAIN])


def test_a_half_copied_model_is_refused(distilgpt2, altered, tmp_path):
    source = altered(without=("model.",))
    with (distilgpt2 / "model.safetensors").open("rb") as whole:
        (tmp_path / "model.safetensors").write_bytes(whole.read(100_000))
    with pytest.raises(CannotMeasure, match="cannot be loaded"):
        load_model(source)


@pytest.mark.parametrize(
    ("source", "device", "said"),
    [
        ("./no/such/folder", None, "not a model's folder"),
        ("x" * 300, None, "cannot be loaded"),
        ("two words", None, "cannot be loaded. Give a model's folder, or its name"),
        (language_models.DISTILGPT2, "cuda:99", "cannot use the device cuda:99"),
    ],
)
def test_a_slip_in_a_name_says_what_to_give(distilgpt2, source, device, said):
    with pytest.raises(CannotMeasure, match=said):
        load_model(source, device=device)
