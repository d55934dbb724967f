"""Metrics and pruning."""

from webapp.settings import env

MAX_PRUNE_DAYS = 36_500

METRICS_TOKEN = env.text("METRICS_TOKEN").strip()
PRUNE_AFTER_DAYS = min(env.number("PRUNE_AFTER_DAYS", 0), MAX_PRUNE_DAYS)  # 0 is never
PRUNE_SUBMISSIONS = env.flag("PRUNE_SUBMISSIONS")
