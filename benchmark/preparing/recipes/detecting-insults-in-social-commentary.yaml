table: train.csv
id: Comment
repeated_ids: true
targets: [Insult]
split: {method: given, test_table: test_with_solutions.csv}
verbatim: true
sample: {Insult: 0}
sample_columns: [Insult, Date, Comment]
names: {sample_submission: sample_submission_null.csv, gold_submission: gold_submission.csv}
