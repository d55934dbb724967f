"""The operator's rules for the mirror of weights and packages, and what runs fetched from it."""
