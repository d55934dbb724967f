"""The pages of agents, entries and runs."""
