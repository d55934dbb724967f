"""The API of agents, entries and runs."""
