"""The checks, in the order in which they run.

To add one, write a function from a `CheckContext` to an `Outcome` in this package, list it here,
and describe it in docs/checks.md. other_versions.py stands apart: it compares several versions.
"""

# Functions are named, not imported, so that a web process can list the checks without NumPy.
CHECKS = {
    "sample-valid": ("The sample submission is valid", "grading.check_sample_is_valid"),
    "answers-perfect": ("The answers score perfectly", "grading.check_answers_are_perfect"),
    "direction": ("The direction agrees with the leaderboard", "medal_lines.check_direction"),
    "ids-cross": ("No ids cross from train to test", "overlap.check_id_overlap"),
    "rows-cross": ("No test row repeats a training row", "overlap.check_row_overlap"),
    "leak-columns": ("No column gives the label away", "leaks.check_columns"),
    "leak-ids": ("No id gives the label away", "leaks.check_ids"),
    "leak-order": ("The row order does not give the label away", "leaks.check_row_order"),
    "leak-tables": ("No other public table gives the label away", "leaks.check_side_tables"),
    "leak-files": ("No row's files give the label away", "leaks.check_row_files"),
    "alike": ("Train and test look alike", "shift.check_shift"),
    "crowding": ("The medal lines are distinct", "medal_lines.check_crowding"),
    "noise": ("The medal lines are further apart than the noise", "noise.check_noise"),
    "sample-medal": ("The sample submission wins no medal", "grading.check_sample_wins_no_medal"),
    "baseline": ("A quick baseline wins no medal", "baseline.check_baseline"),
}
CHECK_TITLES = {check: title for check, (title, _) in CHECKS.items()}
