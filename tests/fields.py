"""Made-up entries on the real catalog, to fill boards for tests and benchmarks."""

import random
from datetime import UTC, datetime, timedelta

from benchmark import catalog
from benchmark.upstream.reports import Result


def made_up_results(number, *, seeds=3, suite="mlebench"):
    """Scores drawn from the human field, around a skill that depends on `number`."""
    chance = random.Random(number)
    skill = chance.uniform(5, 70)
    day = datetime(2025, 1, 1, tzinfo=UTC) + timedelta(days=chance.randrange(600))
    results = []
    for competition_id in catalog.suites()[suite].versions:
        listed = catalog.competitions()[competition_id]
        level = skill + random.Random(competition_id).gauss(0, 20) + chance.gauss(0, 10)
        for _ in range(seeds):
            percent = min(max(round(chance.gauss(level, 8)), 0), 100)
            score = round(listed.percentiles[percent], 5) if chance.random() > 0.06 else None
            results.append(Result(competition_id, True, score, listed.thresholds, day, ""))
    return results
