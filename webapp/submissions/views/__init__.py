"""The pages of agents, uploads, entries and runs."""
