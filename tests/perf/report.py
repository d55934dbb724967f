"""A benchmark's figures as a Markdown table, and its exit status."""


def report(rows):
    """A row is a measure and its result, then perhaps a target and whether it was met."""
    print("| Measure | Result | Target | Met |\n|---|--:|---|---|")
    missed = False
    for measure, result, *judged in rows:
        target, met = judged or ("", True)
        verdict = ("yes" if met else "**no**") if judged else ""
        print(f"| {measure} | {result} | {target} | {verdict} |", flush=True)
        missed |= not met
    return int(missed)


def percentile(values, percent):
    return sorted(values)[min(len(values) * percent // 100, len(values) - 1)]
