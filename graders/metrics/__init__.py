"""Metrics by family, each beside the cell kinds, checks and answer readers that only it needs."""
