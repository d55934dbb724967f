"""Competitions on text."""

import csv
import io
import json
import re
import zlib
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from benchmark.preparing.mlebench.download import Download, Source
from benchmark.preparing.mlebench.output import Output, write_rows
from benchmark.preparing.mlebench.toolkit import (
    Parts,
    partition,
    publish_media,
    recipe,
    require,
    sample,
    secret_draws,
    split,
    split_groups,
    split_on_disk,
)

BILLION_WORD_LINES = 30_301_028
NATURAL_QUESTIONS_BLOCK = 1000


@recipe("AI4Code", test_size=20_000)
def ai4code(raw: Download, out: Output, test_size: int) -> None:
    ancestors = raw.read_csv("train_ancestors.csv", dtype=str).sample(frac=1, random_state=0)
    room, held_out = test_size, set()
    for family, size in ancestors.groupby("ancestor_id", sort=False).size().items():
        if size <= room:
            room -= size
            held_out.add(family)
    require(room == 0, f"its families do not fill a test set of {test_size:,} notebooks")
    train_ancestors, test_ancestors = partition(ancestors, ancestors["ancestor_id"].isin(held_out))
    orders = raw.read_csv("train_orders.csv", dtype=str)
    train, test = (
        orders[orders["id"].isin(each["id"])] for each in (train_ancestors, test_ancestors)
    )
    cells = [" ".join(raw.read_json(f"train/{name}.json")["cell_type"]) for name in test["id"]]
    out.tables(
        {
            "public/train_orders.csv": train,
            "public/train_ancestors.csv": train_ancestors,
            "public/sample_submission.csv": sample(test, "id", {"cell_order": cells}),
            "private/test_orders.csv": test,
        }
    )
    publish_media(raw, out, (train_ancestors, test_ancestors), "train/{id}.json", "test/{id}.json")


@recipe("billion-word-imputation")
def billion_word(raw: Download, out: Output, corrected: bool = False) -> None:
    draws, train_path = np.random.RandomState(0), out.scratch_path()
    whole, gapped = [], []
    with (
        io.TextIOWrapper(raw.archive("train_v2.txt.zip")["train_v2.txt"].open(), "utf-8") as lines,
        train_path.open("x", encoding="utf-8") as train,
    ):
        for line in islice(lines, BILLION_WORD_LINES):
            if draws.uniform() <= 0.01 and len(words := line.split()) >= 3:
                del words[draws.randint(1, len(words) - 1)]
                whole.append(line.strip())
                gapped.append(" ".join(words))
            else:
                train.write(line)
    if corrected:
        draws, gapped = secret_draws(map(str.encode, whole)), []
        for words in map(str.split, whole):
            del words[draws.randint(1, len(words) - 1)]
            gapped.append(" ".join(words))
    tables = {"private/test.csv": whole, "private/sample_submission.csv": gapped}
    for name, sentences in tables.items():
        table = pd.DataFrame({"id": range(len(sentences)), "sentence": sentences})
        out.tables({name: table}, quoting=csv.QUOTE_NONNUMERIC)
    out.pack("public/train_v2.txt.zip", {"train_v2.txt": Source.of(train_path)})
    out.pack(
        "public/test_v2.txt.zip",
        {"test_v2.txt": Source.of(out.path("private/sample_submission.csv"))},
    )


@recipe("chaii-hindi-and-tamil-question-answering")
def chaii(raw: Download, out: Output, corrected: bool = False) -> None:
    table = raw.read_csv("train.csv")
    train, test = split_groups(table, "context") if corrected else split(table)
    out.tables(
        {
            "public/train.csv": train,
            "public/test.csv": test[["id", "context", "question", "language"]],
            "public/sample_submission.csv": sample(test, "id", {"PredictionString": "dummy text"}),
            "private/test.csv": sample(test, "id", {"PredictionString": test["answer_text"]}),
        }
    )


@recipe("facebook-recruiting-iii-keyword-extraction")
def facebook(raw: Download, out: Output, corrected: bool = False) -> None:
    chunks = raw.archive("Train.zip").read_chunks("Train.csv", dtype=str, na_filter=not corrected)
    if corrected:
        held_out = []
        with out.path("public/train.csv").open("xb") as file:
            for number, chunk in enumerate(chunks):
                is_test = chunk["Title"].map(lambda title: zlib.crc32(title.encode()) % 10 == 0)
                write_rows(chunk[~is_test], file.write, header=number == 0)
                held_out.append(chunk[is_test])
        test = pd.concat(held_out)
    else:
        test = split_on_disk(chunks, out, "public/train.csv", 0.1)
    listed = test[["Id"]] if corrected else test
    out.tables(
        {
            "public/test.csv": test.drop(columns="Tags"),
            "public/sample_submission.csv": listed.assign(Tags="javascript c# python php java"),
            "private/test.csv": test,
        }
    )


@recipe("google-quest-challenge")
def google_quest(raw: Download, out: Output, corrected: bool = False) -> None:
    table = raw.read_csv("train.csv")
    train, test = _split_questions(table) if corrected else split(table)
    rare = "question_type_spelling"
    if test[rare].nunique() == 1:  # a constant column has no correlation
        train_rows, test_rows = list(train.index), list(test.index)
        at = np.flatnonzero(train[rare] != 0)[0]
        train_rows[at], test_rows[0] = test_rows[0], train_rows[at]
        train, test = table.loc[train_rows], table.loc[test_rows]
    targets = list(test.columns[11:])
    ranks = dict.fromkeys(targets, np.linspace(0, 1, len(test)))
    out.tables(
        {
            "public/train.csv": train,
            "public/test.csv": test.drop(columns=targets),
            "public/sample_submission.csv": sample(test, "qa_id", ranks),
            "private/test.csv": test[["qa_id", *targets]],
        }
    )


def _split_questions(table: pd.DataFrame) -> Parts:
    """The first split by question in which every target varies among the test rows."""
    splits = (split_groups(table, "question_title", seed=seed) for seed in range(100))
    for train, test in splits:
        if test.iloc[:, 11:].nunique().min() > 1:
            return train, test
    raise ValueError("Some rating is the same for nearly every question.")


@recipe("jigsaw-toxic-comment-classification-challenge")
def jigsaw_toxic(raw: Download, out: Output) -> None:
    ids = raw.read_csv("sample_submission.csv.zip")
    out.tables(
        {
            "public/train.csv": raw.read_csv("train.csv.zip"),
            "public/test.csv": raw.read_csv("test.csv.zip"),
            "public/sample_submission.csv": sample(ids, "id", dict.fromkeys(ids.columns[1:], 0.5)),
            "private/test.csv": raw.read_csv("test_labels.csv.zip"),
        }
    )


@recipe("jigsaw-unintended-bias-in-toxicity-classification")
def jigsaw_bias(raw: Download, out: Output) -> None:
    test = raw.read_csv("test_private_expanded.csv")
    out.tables(
        {
            "public/test.csv": test[["id", "comment_text"]],
            "public/sample_submission.csv": sample(test, "id", {"prediction": 0.0}),
        }
    )
    out.publish(raw, "train.csv")
    out.copy("private/test.csv", raw["test_private_expanded.csv"])


@recipe("learning-agency-lab-automated-essay-scoring-2")
def essay_scoring(raw: Download, out: Output) -> None:
    train, test = split(raw.read_csv("train.csv"))
    scores = np.random.RandomState(42).randint(1, 7, size=len(test))
    out.tables(
        {
            "public/train.csv": train,
            "public/test.csv": test.drop(columns="score"),
            "public/sample_submission.csv": sample(test, "essay_id", {"score": scores}),
            "private/answers.csv": test,
        }
    )


@recipe("lmsys-chatbot-arena")
def lmsys(raw: Download, out: Output) -> None:
    train, test = split(raw.read_csv("train.csv"))
    thirds = dict.fromkeys(["winner_model_a", "winner_model_b", "winner_tie"], 1 / 3)
    out.tables(
        {
            "public/train.csv": train,
            "public/test.csv": test[["id", "prompt", "response_a", "response_b"]],
            "public/sample_submission.csv": sample(test, "id", thirds),
            "private/answers.csv": test,
        }
    )


@recipe("movie-review-sentiment-analysis-kernels-only")
def movie_reviews(raw: Download, out: Output, corrected: bool = False) -> None:
    table = raw.read_csv("train.tsv.zip", sep="\t", na_filter=not corrected)
    train, test = split_groups(table, "SentenceId", 0.3) if corrected else split(table, 0.3)
    out.tables(
        {"public/train.tsv.zip": train, "public/test.tsv.zip": test.drop(columns="Sentiment")},
        sep="\t",
    )
    out.tables(
        {
            "public/sampleSubmission.csv": sample(test, "PhraseId", {"Sentiment": 2}),
            "private/answers.csv": test,
        }
    )


@recipe("random-acts-of-pizza")
def pizza(raw: Download, out: Output, corrected: bool = False) -> None:
    requests, kaggle_test = raw.read_json("train.json"), raw.read_json("test.json")
    train, test = split(requests, len(kaggle_test) / (len(requests) + len(kaggle_test)))
    shown = [{key: request[key] for key in kaggle_test[0]} for request in test]
    if corrected:
        shown = [request | {"giver_username_if_known": "N/A"} for request in shown]
    for name, part in {"train": train, "test": shown}.items():
        out.pack(
            f"public/{name}.zip", {f"{name}.json": out.json(f"public/{name}.json", part, indent=4)}
        )
    target = "requester_received_pizza"
    answers = pd.DataFrame(test)[["request_id", target]].astype({target: int})
    out.tables(
        {
            "public/sampleSubmission.csv": sample(answers, "request_id", {target: 0}),
            "private/test.csv": answers,
        }
    )


@recipe("tensorflow2-question-answering")
def natural_questions(raw: Download, out: Output) -> None:
    shown, answers = ("example_id", "question_text", "document_text", "long_answer_candidates"), []
    with (
        raw["simplified-nq-train.jsonl"].open() as lines,
        out.path("public/simplified-nq-train.jsonl").open("xb") as train_file,
        out.path("public/simplified-nq-test.jsonl").open("xb") as test_file,
        out.path("private/test.jsonl").open("xb") as answers_file,
    ):
        while block := [json.loads(line) for line in islice(lines, NATURAL_QUESTIONS_BLOCK)]:
            train, test = split([each | {"example_id": str(each["example_id"])} for each in block])
            train_file.writelines(map(_pandas_json_line, train))
            answers_file.writelines(map(_pandas_json_line, test))
            for example in test:
                test_file.write(_pandas_json_line({key: example[key] for key in shown}))
                answers += _answer_rows(example)
    gold = pd.DataFrame(answers, columns=["example_id", "PredictionString"])
    out.tables(
        {
            "private/gold_submission.csv": gold,
            "public/sample_submission.csv": gold.assign(PredictionString=""),
        }
    )


def _pandas_json_line(record: dict[str, Any]) -> bytes:
    """As `DataFrame.to_json` spells a record that has no floats."""
    line = json.dumps(record, separators=(",", ":")).replace("/", r"\/")
    if (
        r"\u007f" in line
    ):  # escaped backslashes are matched too, so that none is taken for its start
        line = re.sub(r"(\\\\)|\\u007f", lambda found: found[1] or "\x7f", line)
    return f"{line}\n".encode()


def _answer_rows(example: dict[str, Any]) -> list[tuple[str, str]]:
    def span(answer: dict[str, int]) -> str:
        return (
            "" if answer["start_token"] == -1 else f"{answer['start_token']}:{answer['end_token']}"
        )

    [annotation], name = example["annotations"], example["example_id"]
    short = annotation["yes_no_answer"]
    if short == "NONE":
        short = span(annotation["short_answers"][0]) if annotation["short_answers"] else ""
    return [(f"{name}_short", short), (f"{name}_long", span(annotation["long_answer"]))]


@recipe("text-normalization-challenge-english-language")
def english_normalization(raw: Download, out: Output) -> None:
    _text_normalization(raw, out, "en")


@recipe("text-normalization-challenge-russian-language")
def russian_normalization(raw: Download, out: Output) -> None:
    _text_normalization(raw, out, "ru")


def _text_normalization(raw: Download, out: Output, language: str) -> None:
    parts = split_groups(raw.read_csv(f"{language}_train.csv.zip"), "sentence_id")
    train, test = (part.assign(sentence_id=part["sentence_id"].factorize()[0]) for part in parts)
    ids = test["sentence_id"].astype(str) + "_" + test["token_id"].astype(str)
    unchanged = pd.DataFrame({"id": ids, "after": test["before"]})
    out.tables(
        {
            f"public/{language}_train.csv.zip": train,
            f"public/{language}_test_2.csv.zip": test[["sentence_id", "token_id", "before"]],
            f"public/{language}_sample_submission_2.csv.zip": unchanged,
            "private/sample_submission.csv": unchanged,
            "private/answers.csv": unchanged.assign(after=test["after"]),
        },
        quoting=csv.QUOTE_NONNUMERIC,
    )


@recipe("tweet-sentiment-extraction")
def tweet_sentiment(raw: Download, out: Output) -> None:
    train, test = split(raw.read_csv("train.csv"))
    out.tables(
        {
            "public/train.csv": train,
            "public/test.csv": test.drop(columns="selected_text"),
            "public/sample_submission.csv": sample(test, "textID", {"selected_text": ""}),
            "private/test.csv": test,
        }
    )


@recipe("us-patent-phrase-to-phrase-matching")
def us_patent(raw: Download, out: Output) -> None:
    train, test = split(raw.read_csv("train.csv"))
    out.tables(
        {
            "public/train.csv": train,
            "public/test.csv": test.drop(columns="score"),
            "public/sample_submission.csv": sample(test, "id", {"score": 0}),
            "private/test.csv": test,
        }
    )
