"""Placing runs, and taking each attempt through its sandbox."""
