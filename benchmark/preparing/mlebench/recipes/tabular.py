"""Competitions on tables."""

import io

import pandas as pd

from benchmark.preparing.mlebench.download import Download
from benchmark.preparing.mlebench.output import Output, write_rows
from benchmark.preparing.mlebench.toolkit import (
    partition,
    recipe,
    sample,
    split,
    split_on_disk,
    split_sorted_groups,
)


@recipe("champs-scalar-coupling")
def champs(raw: Download, out: Output, corrected: bool = False) -> None:
    train, test = split_sorted_groups(raw.read_csv("train.csv"), "molecule_name")
    target = "scalar_coupling_constant"
    out.tables(
        {
            "public/train.csv": train,
            "public/test.csv": test.drop(columns=target),
            "public/sample_submission.csv": sample(test, "id", {target: 0}),
            "private/answers.csv": test,
        }
    )
    with_structure = pd.concat([train, test]) if corrected else train
    for name in (
        "dipole_moments",
        "magnetic_shielding_tensors",
        "mulliken_charges",
        "potential_energy",
        "scalar_coupling_contributions",
        "structures",
    ):
        table = raw.read_csv(f"{name}.csv")
        shown = with_structure if name == "structures" else train
        out.tables(
            {
                f"public/{name}.csv": table[
                    table["molecule_name"].isin(shown["molecule_name"].unique())
                ]
            }
        )
    out.publish_rows(raw, with_structure, "structures/{molecule_name}.xyz")


@recipe("h-and-m-personalized-fashion-recommendations")
def h_and_m(raw: Download, out: Output) -> None:
    name, types = (
        "transactions_train.csv",
        {"t_dat": str, "customer_id": str, "article_id": int, "price": float},
    )
    last_day = max(chunk["t_dat"].max() for chunk in raw.read_chunks(name, usecols=["t_dat"]))
    first_test_day = str((pd.Timestamp(last_day) - pd.Timedelta(days=7)).date())
    held_out = []
    with out.path(f"public/{name}").open("xb") as file:
        for number, chunk in enumerate(raw.read_chunks(name, dtype=types)):
            train, test = partition(chunk, chunk["t_dat"] >= first_test_day)
            write_rows(train, file.write, header=number == 0)
            held_out.append(test)
    test = pd.concat(held_out)
    bought = test["article_id"].astype(str).groupby(test["customer_id"]).agg(" ".join)
    out.tables({"private/answers.csv": bought.reset_index(name="prediction")})
    out.publish(raw, "articles.csv", "customers.csv", "sample_submission.csv", "images/")


@recipe("new-york-city-taxi-fare-prediction", test_size=9914)
def taxi(raw: Download, out: Output, test_size: int) -> None:
    places = [
        f"{end}_{axis}" for end in ("pickup", "dropoff") for axis in ("longitude", "latitude")
    ]
    types = {"key": str, "pickup_datetime": str} | dict.fromkeys(["fare_amount", *places], float)
    test = split_on_disk(
        raw.read_chunks("train.csv", dtype=types), out, "public/labels.csv", test_size
    )
    out.tables(
        {
            "public/test.csv": test.drop(columns="fare_amount"),
            "public/sample_submission.csv": sample(test, "key", {"fare_amount": 11.35}),
            "private/test.csv": test,
        }
    )
    out.publish(raw, "GCP-Coupons-Instructions.rtf")


@recipe("stanford-covid-vaccine")
def covid_vaccine(raw: Download, out: Output, corrected: bool = False) -> None:
    table, kaggle_test = (
        pd.read_json(io.BytesIO(raw[name].read()), lines=True)
        for name in ("train.json", "test.json")
    )
    held_out = table[table["SN_filter"] > 0].sample(n=int(len(table) * 0.1), random_state=0)
    train, test = partition(table, table.index.isin(held_out.index))
    for name, part in {"train": train, "test": test[kaggle_test.columns]}.items():
        numbered = part.assign(index=range(len(part)))
        numbered.to_json(out.path(f"public/{name}.json"), orient="records", lines=True)
    if corrected:
        out.publish_rows(raw, table, "bpps/{id}.npy")
    targets = ["reactivity", "deg_Mg_pH10", "deg_pH10", "deg_Mg_50C", "deg_50C"]
    rows = []
    for record in test.to_dict("records"):
        for position in range(record["seq_length"]):
            is_scored = position < record["seq_scored"]
            values = [float(record[name][position]) if is_scored else 0.0 for name in targets]
            rows.append([f"{record['id']}_{position}", *values, is_scored])
    answers = pd.DataFrame(rows, columns=["id_seqpos", *targets, "keep"])
    zeros = sample(answers, "id_seqpos", dict.fromkeys(targets, 0.0))
    out.tables(
        {"private/test.csv": answers, "public/sample_submission.csv": zeros}, float_format="%.10f"
    )


@recipe("tabular-playground-series-dec-2021")
def playground_december(raw: Download, out: Output) -> None:
    train, test = split(raw.read_csv("train.csv"))
    out.tables(
        {
            "public/train.csv": train,
            "public/test.csv": test.drop(columns="Cover_Type"),
            "public/sample_submission.csv": sample(test, "Id", {"Cover_Type": 2}),
            "private/test.csv": test,
        }
    )


@recipe("tabular-playground-series-may-2022", test_size=100_000)
def playground_may(raw: Download, out: Output, test_size: int) -> None:
    train, test = split(raw.read_csv("train.csv"), test_size)
    train = train.assign(id=range(len(train)))
    test = test.assign(id=range(len(train), len(train) + len(test)))
    out.tables(
        {
            "public/train.csv": train,
            "public/test.csv": test.drop(columns="target"),
            "public/sample_submission.csv": sample(test, "id", {"target": 0.5}),
            "private/test.csv": test,
            "private/gold_submission.csv": test[["id", "target"]],
        }
    )


@recipe("ventilator-pressure-prediction")
def ventilator(raw: Download, out: Output) -> None:
    parts = split_sorted_groups(raw.read_csv("train.csv"), "breath_id")
    train, test = (part.assign(id=range(1, len(part) + 1)) for part in parts)
    out.tables(
        {
            "public/train.csv": train,
            "public/test.csv": test.drop(columns="pressure"),
            "public/sample_submission.csv": sample(test, "id", {"pressure": 0}),
            "private/test.csv": test,
        },
        float_format="%.10g",
    )
