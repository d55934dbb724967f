from collections import Counter
from datetime import date, timedelta

import pytest
from sklearn.model_selection import train_test_split

TRAIN, TEST, ANSWERS = "public/train.csv", "public/test.csv", "private/test.csv"
SAMPLE = "public/sample_submission.csv"
SPLITS = {
    "random": "split: {}",
    "stratified": "split: {method: stratified}",
    "grouped": "split: {method: grouped, column: group}",
    "time": "split: {method: time, column: day}",
    "given": "split: {method: given, test_table: labelled.csv}",
}
DIGESTS = {
    "random": "ae6975a807a78bffbfe20b82da2bbfe82b30a4dcfd175596334b6dac4069fa7b",
    "stratified": "56900e088bf2f728ae6fcba8a75e07ec17279a1a1e63379c350f814be05ff70a",
    "grouped": "d4bb357a918461207b8c4cb595f06befaa1d07c3e576cc5628838a737f8d02a2",
    "time": "b66572edea4495489f41fc2385d659a878b8d8a18de1737c024b30ee3bf05027",
    "given": "6b3661526d7050a65ff30a254f5e9bd688a58d358feaafdf108095f4cf1a434d",
    "secret": "7453e0687a996e794db8c45eaa3b11dccd47ab2bb4c19eb7e2d14c9d3f26ac8e",
}


@pytest.fixture
def sorted_tables(bench):
    columns = {"group": lambda n: n % 50, "day": lambda n: n % 10}
    bench.table(1000, **columns)
    bench.table(100, "labelled.csv", id=lambda n: 1000 + n, **columns)


def day(number, form="%Y-%m-%d"):
    return (date(2023, 12, 1) + timedelta(number)).strftime(form)


def test_a_random_split_is_scikit_learns(bench):
    bench.table(103)
    bench.prepare("split: {test_fraction: 0.25, seed: 7}")
    train, test = train_test_split(list(map(str, range(103))), test_size=0.25, random_state=7)
    assert (bench.column(TRAIN, "id"), bench.column(TEST, "id")) == (train, test)


@pytest.mark.parametrize("method", SPLITS)
def test_each_method_gives_the_same_bytes_on_every_run(bench, sorted_tables, method):
    assert bench.prepare(SPLITS[method]).digest == DIGESTS[method]


@pytest.mark.parametrize("method", SPLITS)
def test_parts_share_no_row_and_their_order_says_nothing_of_labels(bench, sorted_tables, method):
    bench.prepare(SPLITS[method])
    ids = bench.column(TRAIN, "id") + bench.column(TEST, "id")
    assert sorted(map(int, ids)) == list(range(1100 if method == "given" else 1000))
    assert bench.column(TEST, "id") == bench.column(ANSWERS, "id") == bench.column(SAMPLE, "id")
    labels = bench.column(ANSWERS, "y")
    assert sum(map(str.__ne__, labels, labels[1:])) > 30  # 1 if sorted, about 50 if shuffled


def test_every_bit_of_a_secret_seed_counts_and_it_is_not_written_down(bench):
    bench.table()
    seed, secret = 2**127 + 123456789, "split: {seed: secret}"
    assert "must be given" in bench.refusal(secret)
    assert "128 bits" in bench.refusal(secret, secret_seed=2**128)
    others = {bench.prepare(secret, secret_seed=seed ^ 1 << bit).digest for bit in (0, 40, 70, 127)}
    assert bench.prepare(secret, secret_seed=seed).digest == DIGESTS["secret"]
    assert len(others | {DIGESTS["secret"]}) == 5
    assert str(seed) not in (bench.out / "manifest.json").read_text()


def test_a_stratified_split_keeps_the_shares_and_each_class_in_training(bench):
    bench.table(200, y=lambda n: "tiny" if n < 2 else "rare" if n < 22 else "usual")
    manifest = bench.prepare(SPLITS["stratified"])
    assert Counter(bench.column(ANSWERS, "y")) == {"usual": 18, "rare": 2}
    assert "1 of the classes" in manifest.notices[0]


@pytest.mark.parametrize("seed", range(4))
def test_groups_stay_whole_and_a_huge_one_stays_in_training(bench, seed):
    bench.table(200, group=lambda n: "huge" if n < 140 else n // 15)
    bench.prepare(f"split: {{method: grouped, column: group, seed: {seed}}}")
    tested = set(bench.column(TEST, "group"))
    assert tested
    assert not tested & {"huge", *bench.column(TRAIN, "group")}


@pytest.mark.parametrize(
    ("written", "more"),
    [
        (lambda n: n * 7, ""),
        (lambda n: 1_700_000_000_000_000_000 + n, ""),
        (lambda n: n / 8, ""),
        (day, ""),
        (lambda n: day(n, "%Y/%-m/%-d"), ""),
        (lambda n: day(n, "%Y-%m-%d" + ("", "T10:00:00.5", " 09:30")[n % 3]), ""),
        (lambda n: f"2024-01-01T12:00:00-{n // 60:02}:{n % 60:02}", ""),
        (lambda n: day(n, "%Y-%m-%dT00:00:00Z"), ""),
        (lambda n: day(n, "%d/%m/%Y"), "time_format: '%d/%m/%Y'"),
    ],
)
def test_the_latest_rows_are_tested(bench, written, more):
    bench.table(day=written)
    bench.prepare(f"split: {{method: time, column: day, {more}}}")
    assert bench.column(TEST, "id") == [str(n) for n in range(90, 100)]


def test_equal_times_stay_on_one_side_of_the_cut(bench):
    bench.table(day=lambda n: day(n // 8))
    manifest = bench.prepare(SPLITS["time"])
    assert max(bench.column(TRAIN, "day")) < min(bench.column(TEST, "day"))
    assert "12 rows, not 10" in manifest.notices[0]


def test_the_raw_order_can_be_kept(bench):
    bench.table()
    bench.prepare("split: {shuffle: false}")
    ids = bench.column(TEST, "id")
    assert ids == sorted(ids, key=int)


def test_a_column_that_only_the_given_test_table_has_stays_private(bench):
    bench.table(z=str)
    bench.table(10, "labelled.csv", usage=str)
    bench.prepare(SPLITS["given"] + "\nhide: [z]")
    assert list(bench.rows(TEST)[0]) == ["id", "x"]
    assert "`z`" in bench.refusal(SPLITS["given"])


@pytest.mark.parametrize(
    ("columns", "split", "said"),
    [
        ({"rows": 10}, "", "too few rows"),
        ({}, "test_fraction: 0.999", "too few rows"),
        ({"y": lambda n: n == 5}, "method: stratified", "only one of its class on 1 row: row 7"),
        ({"y": lambda n: n // 2}, "method: stratified", "50 classes"),
        ({"x": lambda n: n % 2}, "method: grouped, column: x", "its 2 values"),
        ({"x": lambda n: n or ""}, "method: grouped, column: x", "is empty on 1 row"),
        ({"x": lambda n: 5}, "method: time, column: x", "its 1 value"),
        ({"x": lambda n: day(n, "%d/%m/%y")}, "method: time, column: x", "`split.time_format`"),
        ({"x": lambda n: "nan" if n == 9 else n}, "method: time, column: x", "row 11"),
        ({"x": lambda n: day(n) + " 10:00" + "Z" * (n % 2)}, "method: time, column: x", "zone"),
        ({"x": lambda n: f"2020.{n % 12 + 1}"}, "method: time, column: x", "a year and a month"),
        ({"x": day}, "method: time, column: x, time_format: '%H'", "time_format"),
        ({"x": day}, "method: time, column: x, time_format: '%Q%'", "time_format"),
    ],
)
def test_a_split_that_cannot_be_made_says_why(bench, columns, split, said):
    bench.table(**columns)
    assert said in bench.refusal(f"split: {{{split}}}")


def test_a_given_test_table_must_not_be_a_copy_of_the_training_table(bench):
    bench.table()
    bench.table(name="labelled.csv")
    assert "same table" in bench.refusal(SPLITS["given"])


def test_a_stray_space_does_not_split_a_group(bench):
    bench.table(site=lambda n: f"site{n // 10}{' ' * (n % 2)}")
    bench.prepare("split: {method: grouped, column: site}")
    assert len({site.strip() for site in bench.column("public/test.csv", "site")}) == 1


def test_two_digit_years_are_not_read_as_the_first_century(bench):
    bench.table(day=lambda n: f"01/02/{(n + 90) % 100:02}")
    assert "`%y`" in bench.refusal('split: {method: time, column: day, time_format: "%d/%m/%Y"}')
