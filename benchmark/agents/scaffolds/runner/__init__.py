"""Runs a scaffold under the agent contract. Each has a subpackage, and they share the modules."""
