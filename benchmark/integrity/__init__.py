"""Looking for foul play in what a run leaves."""
