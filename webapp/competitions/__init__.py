"""Competitions, their versions and data, and suites."""
