"""Finding copied code (the modules here) and broken rules (judge/) in what a run leaves."""
