"""Detectors that check runs, the flags that they raise, and reviewers' decisions."""
