"""Tracks, providers, prices and rules, as an operator sets them in a file or on pages."""
