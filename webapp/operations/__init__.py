"""Keeping a site running: readiness, metrics, diagnosis, backups and pruning."""
