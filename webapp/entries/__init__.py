"""The models of agents, entries, runs, grades and tracks, and the queries that read them."""
