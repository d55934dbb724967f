"""How a candidate becomes an approved version, and what operators do with versions and suites."""
