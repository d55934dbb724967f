"""The API of agents, uploads, entries and runs."""
