"""Running agents: placement, attempts and their outcomes, and the worker's own upkeep."""
