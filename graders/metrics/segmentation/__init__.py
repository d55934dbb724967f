"""Masks written as run lengths: their cell kind, their check and their metrics."""
