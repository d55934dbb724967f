"""Checks on runs, the flags that they raise, and what reviewers decide."""
