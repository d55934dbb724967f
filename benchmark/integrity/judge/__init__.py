"""Asking a model whether a run's logs and code show that it broke the rules."""
