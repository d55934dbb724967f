"""The scikit-learn agent on small made-up tasks, each of a different shape."""

import numpy as np
import pandas as pd
import pytest

from benchmark.agents.scikit_learn.solver.metric import Metric, described_metric
from benchmark.agents.scikit_learn.solver.tables import UnsupportedTask

ROWS, TEST_ROWS = 160, 40


@pytest.fixture
def rows():
    random = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "id": [f"{number:04}" for number in range(ROWS)],
            "size": random.uniform(0, 10, ROWS),
            "colour": random.choice(["red", "green", "blue"], ROWS),
            "patchy": random.choice([1.5, 2.5, np.nan], ROWS),
        }
    )


@pytest.fixture
def write_task(tmp_path):
    """The sample lists the test rows backwards. Returns the true rows in that order."""

    def write(rows, *, labels, sample, metric):
        train, test = rows[TEST_ROWS:], rows[:TEST_ROWS]
        truth = test[::-1].reset_index(drop=True)
        train.to_csv(tmp_path / "train.csv", index=False)
        test.drop(columns=labels).to_csv(tmp_path / "test.csv", index=False)
        truth[["id"]].assign(**sample).to_csv(tmp_path / "sampleSubmission.csv", index=False)
        (tmp_path / "description.md").write_text(f"## Evaluation\n\nThe metric is {metric}.")
        return truth

    return write


def test_ids_and_labels_come_back_as_they_were_written(rows, write_task, predict):
    rows["big"] = rows["size"] > 5
    truth = write_task(rows, labels=["big"], sample={"big": False}, metric="accuracy")
    result = predict()
    assert list(result["id"]) == list(truth["id"])
    assert (result["big"] == truth["big"].astype(str)).mean() > 0.9


def test_a_label_column_becomes_one_probability_per_class(rows, write_task, predict):
    rows["fruit"] = rows["colour"].map({"red": "cherry", "green": "lime", "blue": "plum"})
    sample = dict.fromkeys(["plum", "cherry", "lime"], 0.3)
    truth = write_task(rows, labels=["fruit"], sample=sample, metric="log loss")
    result = predict().drop(columns="id")
    assert list(result) == list(sample)
    assert list(result.idxmax(axis=1)) == list(truth["fruit"])
    assert np.allclose(result.sum(axis=1), 1)


def test_several_labels_each_get_a_probability(rows, write_task, predict):
    rows["big"], rows["red"] = (rows["size"] > 5) * 1, (rows["colour"] == "red") * 1
    truth = write_task(rows, labels=["big", "red"], sample={"big": 0, "red": 0}, metric="AUC")
    result = predict()
    assert result["big"].nunique() > 2
    assert ((result[["big", "red"]] > 0.5) == truth[["big", "red"]]).mean().min() > 0.9


def test_several_quantities_are_predicted_on_their_own_scale(rows, write_task, predict):
    rows["cost"], rows["age"] = np.expm1(rows["size"]), np.expm1(10 - rows["size"])
    rows.loc[ROWS - 1, "cost"] = np.nan
    truth = write_task(rows, labels=["cost", "age"], sample={"cost": 1, "age": 1}, metric="RMSLE")
    columns = ["cost", "age"]
    assert np.allclose(predict()[columns], truth[columns], rtol=0.1, atol=0.1)


def test_text_is_read_beside_other_columns(rows, write_task, predict):
    rows["mood"] = np.where(np.arange(ROWS) % 2, "glad", "sad")
    rows["review"] = "visit " + rows["id"] + " left me very " + rows["mood"]
    truth = write_task(rows, labels=["mood"], sample={"mood": "sad"}, metric="macro F1")
    assert list(predict()["mood"]) == list(truth["mood"])


def test_the_seed_decides_the_result(rows, write_task, predict):
    rows["wave"] = np.sin(rows["size"] * 2)
    write_task(rows, labels=["wave"], sample={"wave": 0}, metric="not named")
    first = predict(seed=1)
    assert first.equals(predict(seed=1))
    assert not first.equals(predict(seed=2))


def test_a_table_of_file_names_is_beyond_it(rows, write_task, predict):
    rows = rows[["id"]].assign(image=rows["id"] + ".jpg", cat=np.arange(ROWS) % 2)
    write_task(rows, labels=["cat"], sample={"cat": 0.5}, metric="AUC")
    with pytest.raises(UnsupportedTask, match="cannot read images"):
        predict()


def test_started_by_its_script_it_keeps_the_contract(rows, write_task, run_agent, tmp_path):
    write_task(rows, labels=["size"], sample={"size": 0}, metric="MAE")
    outcome = run_agent("scikit_learn", tmp_path, TIME_LIMIT_SECS=0)
    assert outcome.status == 0, outcome.output
    assert list(outcome.submission.parent.iterdir()) == [outcome.submission]
    assert "Time is short" in outcome.log
    assert f"Validator: shown {TEST_ROWS + 1} lines" in outcome.log
    assert outcome.output == outcome.log
    assert (outcome.home / "code" / "solver" / "__main__.py").exists()


def test_without_tables_it_gives_its_reason_and_no_file(run_agent, tmp_path):
    outcome = run_agent("scikit_learn", tmp_path)
    assert outcome.status == 1
    assert "beyond me: there is no training table" in outcome.log
    assert not outcome.submission.exists()


@pytest.mark.parametrize(
    ("description", "metric"),
    [
        ("Accuracy matters to us.\n## Evaluation\nArea under the ROC curve.", Metric.AUC),
        ("Scored by root mean squared logarithmic error, not RMSE.", Metric.RMSLE),
        ("### Metric\nMulti-class logarithmic loss", Metric.LOG_LOSS),
        ("A process for auctions.", None),
    ],
)
def test_the_metric_is_taken_from_the_description(description, metric):
    assert described_metric(description) is metric
