"""The way from a candidate to an approved version, and what operators do with versions."""
