"""Comparing runs' code with reference notebooks, and with each other."""
